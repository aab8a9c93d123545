"""Image files, as bytes of one size."""

import contextlib
import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from phoenix.arrays import Array
from phoenix.data.samples import Unreadable
from phoenix.errors import describe

_LONGEST_SIDE = 64  # unless the spec gives a size: cost grows with its square


@dataclass(frozen=True)
class ImageEncoder:
    height: int
    width: int
    channels: int
    white: float = 65_535  # in files of more than 8 bits, which often use only part of their range

    @classmethod
    def fit(cls, files: Iterable[Path], size: tuple[int, ...]) -> "ImageEncoder":
        sizes, has_colour, brightest = [], False, 0.0
        for file in files:
            with contextlib.suppress(Unreadable):
                image, deep_maximum = _open(file, cls.white)
                brightest = max(brightest, deep_maximum)
                sizes.append((image.height, image.width))
                has_colour |= bool(np.ptp(np.asarray(image.resize((16, 16))), axis=-1).any())
        usual = np.median(sizes or [(1, 1)], axis=0)
        height, width = (size[0], size[-1]) if size else np.ceil(usual * min(_LONGEST_SIDE / usual.max(), 1))
        white = 2 ** math.ceil(math.log2(brightest + 1)) - 1 if brightest else cls.white
        return cls(int(height), int(width), 3 if has_colour else 1, white)

    def encode(self, file: Path) -> Array:
        image = _open(file, self.white, max(self.height, self.width))[0].convert(
            "RGB" if self.channels == 3 else "L"
        )
        return np.atleast_3d(np.asarray(image.resize((self.width, self.height), Image.Resampling.BICUBIC)))

    def describe(self) -> str:
        return (
            f"Images: {'colour' if self.channels == 3 else 'grey'}, at {self.height} by {self.width} pixels"
        )


def _open(file: Path, white: float, needed_side: int | None = None) -> tuple[Image.Image, float]:
    """Upright, in RGB, and over white where transparent; and its largest value if it has more than 8 bits."""
    maximum = 0.0
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file) as stored:
            if needed_side:
                stored.draft(None, (2 * needed_side, 2 * needed_side))  # a JPEG decodes faster when smaller
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255, not scale them
                values = np.nan_to_num(np.asarray(image, float), posinf=0, neginf=0)
                maximum = float(values.max())
                image = Image.fromarray(np.clip(values * 255 / white, 0, 255).round().astype(np.uint8))
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            return image.convert("RGB"), maximum
    except Exception as error:  # Pillow's decoders raise many kinds
        raise Unreadable(f"it cannot be read as an image ({describe(error)})") from None
