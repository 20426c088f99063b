"""Read ready-made images."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_GREY_TOLERANCE = 2  # levels of 255 by which lossy compression tints a grey image


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray  # (y, x, channel) in 0..1, with one channel or three
    fingerprint: str


def is_picture(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def read_picture(path: Path, size: int) -> Picture:
    """Resize an image with antialiasing. What is transparent becomes the dark floor."""
    try:
        with Image.open(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            planes = _planes(image)
    except (Image.DecompressionBombError, SyntaxError) as error:  # Pillow's "broken PNG file"
        raise ValueError(str(error)) from error
    resized = [Image.fromarray(p).resize((size, size), Image.Resampling.BILINEAR) for p in planes]
    # Blank images are alike without being copies of each other.
    content = planes.tobytes() if np.ptp(planes, axis=(1, 2)).any() else bytes(path.resolve())
    return Picture(
        np.dstack([np.asarray(p) for p in resized]).clip(0, 1), sha256(content).hexdigest()
    )


def _planes(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        return _deep_grey(np.asarray(image))[None]
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    if image.mode != "L":
        image = image.convert("RGB")
    planes = np.array(image.split())
    if (planes.max(axis=0) - planes.min(axis=0)).max() <= _GREY_TOLERANCE:
        planes = planes[len(planes) // 2, None]
    return planes / np.float32(255)


def _deep_grey(values: np.ndarray) -> np.ndarray:
    """16-bit and 0..1 images keep their scale; others have none, so each spans its own range."""
    if not np.isfinite(values).all():
        raise ValueError("some pixels are not finite")
    low, high = float(values.min()), float(values.max())
    white = 1 if values.dtype.kind == "f" else 65535
    if low >= 0 and high <= white:
        low, high = 0, white
    return (values.astype(np.float32) - low) / (high - low or 1)
