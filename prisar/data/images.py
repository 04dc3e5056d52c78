"""One chip's pixels, to and from PNG, JPEG and TIFF."""

from pathlib import Path

import numpy as np
from PIL import Image

from prisar.core.errors import InputError
from prisar.core.geometry import MAX_SIZE_PX, MIN_SIZE_PX

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")


def read_image(path: Path) -> np.ndarray:
    """Pixels (H, W) as stored: uint8, uint16 or float32."""
    try:
        with Image.open(path) as image:
            if not MIN_SIZE_PX <= min(image.size) <= max(image.size) <= MAX_SIZE_PX:
                raise InputError(
                    f"{path} is {image.width} x {image.height} pixels; a chip's sides must be {MIN_SIZE_PX} to "
                    f"{MAX_SIZE_PX}. Cut it out about the target."
                )
            if getattr(image, "n_frames", 1) > 1:
                raise InputError(f"{path} holds several images. Save each in a file of its own.")
            pixels = np.array(image.convert("RGB") if image.mode in ("P", "LA", "RGBA") else image)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {path} as a PNG, JPEG or TIFF image: {error}") from error
    if pixels.ndim == 3:
        if np.ptp(pixels, axis=2).any():
            raise InputError(f"{path} is in colour. Save one polarization as a grey image.")
        pixels = pixels[..., 0]
    if pixels.dtype.name not in ("uint8", "uint16", "float32"):
        raise InputError(f"{path} holds {pixels.dtype.name} pixels. Save it as 8-bit, 16-bit or float.")
    if not np.isfinite(pixels).all() or not np.ptp(pixels):
        raise InputError(f"{path} is blank, or has pixels that are not finite. Mend it or leave it out.")
    return pixels.astype(pixels.dtype.name)


def write_image(pixels: np.ndarray, stem: Path) -> Path:
    """Save without loss: integers as PNG, floats as TIFF."""
    path = stem.with_name(stem.name + (".tiff" if pixels.dtype.kind == "f" else ".png"))
    Image.fromarray(pixels).save(path, compress_level=1)
    return path
