"""Handles sound files."""

import contextlib
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import scipy  # Its submodules load when they are first used.

from phoenix.core.arrays import Array, Tensor
from phoenix.core.codecs import Record
from phoenix.core.hyperparameters import Hparams
from phoenix.data.samples import Unreadable
from phoenix.data.sound_files import read_sound
from phoenix.features.exporting import resampling
from phoenix.features.exporting.file_readers import read_steps
from phoenix.features.exporting.precision import InputOffsets
from phoenix.features.exporting.probe_files import sound_files
from phoenix.features.exporting.signatures import TensorSpec
from phoenix.features.exporting.strings import LookupTables
from phoenix.features.exporting.wav_decoding import decode_wav
from phoenix.features.transforms.sample import FILES_FOR_FITTING, Probe, SampleTransform
from phoenix.features.transforms.transform import TrainingData
from phoenix.system.lazy_keras import tf

_HIGHEST_RATE = 16_000  # speech has little above half of this
_RANGE_DECADES = 6  # Sound that is this much quieter than a clip's loudest counts as silence.


@dataclass(frozen=True)
class AudioTransform(SampleTransform):
    """Feeds a model with frames of log-mel energies, or of their cepstral coefficients (MFCCs)."""

    rate: int
    bands: int = 40
    window_seconds: float = 0.032
    hop_seconds: float = 0.016
    coefficients: int = 0  # With 0, the bands themselves are the features.

    kind = "audio"
    suffix = "mels"
    stored_as = "log_mel"
    stored_keys = "rate bands window_seconds hop_seconds coefficients"
    content = "media"
    rough_samples = 1000
    usual_max_length = 1000

    @classmethod
    def fit(cls, data: TrainingData) -> Self | None:
        if data.data_format.kind != "speech":
            return None
        rates = []
        for file in data.some_items(FILES_FOR_FITTING):
            with contextlib.suppress(Unreadable):
                rates.append(read_sound(file)[0])
        # Above the lowest common rate, the model could tell the recordings apart by their rate.
        return cls(min(int(np.percentile(rates or [_HIGHEST_RATE], 10, method="lower")), _HIGHEST_RATE))

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return (self.coefficients or self.bands,)

    def with_encoding(self, hparams: Hparams) -> Self:
        bands = int(hparams.get("mel_bands", self.bands))
        hop = float(hparams["hop_milliseconds"]) / 1000 if "hop_milliseconds" in hparams else self.hop_seconds
        return replace(
            self,
            bands=bands,
            coefficients=min(int(hparams.get("cepstral_coefficients", self.coefficients)), bands),
            hop_seconds=hop,
            max_length=self.max_length and math.ceil(round(self.max_length * self.hop_seconds / hop, 6)),
        )

    def encode_sample(self, sample: Path) -> Array:
        rate, sound = read_sound(sample)
        sound = resampled(rate, sound - sound.mean(), self.rate)  # A constant offset is inaudible.
        window, hop = self._window_and_hop
        frames = np.lib.stride_tricks.sliding_window_view(np.pad(sound, window // 2 + 1), window)[::hop]
        power = np.abs(np.fft.rfft(frames * scipy.signal.get_window("hann", window))) ** 2
        energies = power @ _mel_filters(self.rate, window, self.bands)
        # Energies count relative to the loudest, so that neither the gain nor the sample format matters.
        decades = np.log10(energies / max(energies.max(), 1e-30) + 10.0**-_RANGE_DECADES)
        return self._features(decades).astype(np.float32)

    @property
    def silent_frame(self) -> Array:
        return self._features(np.full(self.bands, -_RANGE_DECADES))

    def _features(self, decades: Tensor) -> Tensor:
        """Scales the logarithms of the bands' energies, as an array or a tensor."""
        scaled = decades / (_RANGE_DECADES / 4) + 2.5
        cosines = (
            scipy.fft.dct(np.eye(self.bands), norm="ortho")[:, : self.coefficients]
            if self.coefficients
            else None
        )
        return scaled if cosines is None else scaled @ cosines

    @property
    def _window_and_hop(self) -> tuple[int, int]:
        """Returns both in samples."""
        return max(round(self.window_seconds * self.rate), 2), max(round(self.hop_seconds * self.rate), 2)

    def summary(self) -> list[str]:
        return [f"Speech: {self.bands} mel bands every {self.hop_seconds * 1000:g} ms, at {self.rate:,} Hz"]

    def named_signature(self, offsets: InputOffsets) -> list[TensorSpec]:
        return [TensorSpec("sound", "string", ())]

    def named_reader(self, tables: LookupTables, dtype: str) -> Callable[..., list[Tensor]]:
        steps = self.signature()[0].shape[0]
        return lambda files: read_steps(self._frames_of_bytes, files, self.sample_shape[0], steps)

    def _frames_of_bytes(self, file: Tensor) -> Tensor:
        """Does what `encode_sample` does to a WAV file, in TensorFlow's operations."""
        rate, sound = decode_wav(file, self.subject)
        sound = resampling.resampled(sound - tf.reduce_mean(sound), rate, self.rate)
        window, hop = self._window_and_hop
        frames = tf.signal.frame(tf.pad(sound, [[window // 2 + 1] * 2]), window, hop)
        power = tf.abs(tf.signal.rfft(frames * scipy.signal.get_window("hann", window))) ** 2
        energies = power @ _mel_filters(self.rate, window, self.bands)
        relative = energies[: self.max_length] / tf.maximum(tf.reduce_max(energies), 1e-30)
        return self._features(tf.math.log(relative + 10.0**-_RANGE_DECADES) / np.log(10))

    def probe_items(self, count: int, rng: np.random.Generator) -> list[Any]:
        return sound_files(count, rng)

    def description(self, offsets: InputOffsets, has_float64: bool) -> Record:
        return super().description(offsets, has_float64) | {"audio": self.codec().encode(self)}

    def device_description(self) -> Record:
        about, (window, hop) = super().device_description(), self._window_and_hop
        about["audio"] |= {"window_samples": window, "hop_samples": hop, "padding_samples": window // 2 + 1}
        return about

    def probe(self, steps: int, rng: np.random.Generator) -> Probe:
        frames = rng.standard_normal((steps, *self.sample_shape), np.float32)
        return frames, {}, frames


def resampled(rate: int, sound: Array, new_rate: int) -> Array:
    """Converts a sound from one sample rate to another."""
    return sound if rate == new_rate else scipy.signal.resample_poly(sound, new_rate, rate)


@functools.cache
def _mel_filters(rate: int, window: int, bands: int) -> Array:
    """Returns triangles that are evenly spaced on the mel scale, in the shape (frequencies, bands)."""
    mels = np.log1p(np.fft.rfftfreq(window, 1 / rate) / 700)
    centres, spacing = np.linspace(0, mels[-1], bands + 2, retstep=True)
    return np.maximum(1 - np.abs(mels[:, None] - centres[1:-1]) / spacing, 0)
