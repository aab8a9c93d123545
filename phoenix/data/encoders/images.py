"""Image files, as bytes of one size."""

import contextlib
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

    @classmethod
    def fit(cls, files: Iterable[Path], size: tuple[int, ...]) -> "ImageEncoder":
        sizes, has_colour = [], False
        for file in files:
            with contextlib.suppress(Unreadable):
                image = _open(file)
                sizes.append((image.height, image.width))
                has_colour |= bool(np.ptp(np.asarray(image.resize((16, 16))), axis=-1).any())
        usual = np.median(sizes or [(1, 1)], axis=0)
        height, width = (size[0], size[-1]) if size else np.ceil(usual * min(_LONGEST_SIDE / usual.max(), 1))
        return cls(int(height), int(width), 3 if has_colour else 1)

    def encode(self, file: Path) -> Array:
        image = _open(file, max(self.height, self.width)).convert("RGB" if self.channels == 3 else "L")
        return np.atleast_3d(np.asarray(image.resize((self.width, self.height), Image.Resampling.BICUBIC)))

    def describe(self) -> str:
        return (
            f"Images: {'colour' if self.channels == 3 else 'grey'}, at {self.height} by {self.width} pixels"
        )


def _open(file: Path, needed_side: int | None = None) -> Image.Image:
    """Upright, in RGB, and over white where it is transparent."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file) as stored:
            if needed_side:
                stored.draft(None, (2 * needed_side, 2 * needed_side))  # a JPEG decodes faster when smaller
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255, not scale them
                image = Image.fromarray(
                    np.clip(np.asarray(image) / (1 / 255 if image.mode == "F" else 257), 0, 255)
                    .round()
                    .astype(np.uint8)
                )
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            return image.convert("RGB")
    except Exception as error:  # Pillow's decoders raise many kinds
        raise Unreadable(f"it cannot be read as an image ({describe(error)})") from None
