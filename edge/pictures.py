"""Reading and writing still pictures: the one place where photo files are decoded."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from edge.errors import InputError
from edge.types import Picture

# HEIC is listed so that a folder of them is refused by name, not passed over.
SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".avif", ".heic"})


def _read(path: Path) -> Picture:
    """The upright picture at 8 bits a channel: RGBA if it can be transparent, or else RGB."""
    try:
        with Image.open(path) as stored:
            ImageOps.exif_transpose(stored, in_place=True)
            mode = "RGBA" if stored.has_transparency_data else "RGB"
            return np.asarray(stored if stored.mode == mode else stored.convert(mode))
    except UnidentifiedImageError:
        raise InputError(
            f"{path} is not a picture that can be read. Use JPEG, PNG, WebP, TIFF or BMP."
        ) from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}. Check the path and the file.") from None


def read_bgra(path: Path) -> Picture:
    return cv2.cvtColor(_read(path), cv2.COLOR_RGBA2BGRA)


def read_bgr(path: Path) -> Picture:
    """With anything transparent shown on white, as a viewer shows it."""
    pixels = _read(path)
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    if pixels.shape[2] == 3:
        return bgr
    opacity = pixels[..., 3].astype(np.float32) / 255
    return cv2.blendLinear(bgr, np.full_like(bgr, 255), opacity, 1 - opacity)


def write_picture(path: Path, image: Picture) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def pictures_in(folder: Path) -> Iterator[Path]:
    """Picture files at any depth, by name, without hidden files and folders."""
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() in SUFFIXES and not hidden and not path.is_dir():
            yield path


def resized(image: Picture, width: int, height: int) -> Picture:
    """Shrinks by halves and then linearly: nearly as clean as INTER_AREA, and far quicker."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        half = (image.shape[1] // 2, image.shape[0] // 2)
        image = cv2.resize(image, half, interpolation=cv2.INTER_LINEAR)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
