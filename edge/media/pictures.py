"""Reading and writing still pictures: the one place where photo files are decoded."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from edge.errors import InputError
from edge.types import Picture

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".avif", ".heic", ".heif"}
)
# Pillow knows more, among them some that it hands to other programs.
FORMATS = ("JPEG", "PNG", "HEIF", "BMP", "WEBP", "TIFF", "AVIF", "GIF")
# Where systems keep thumbnails and deleted files.
LITTER = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})
# The largest phone cameras give 200 million.
MAX_PIXELS = 210_000_000
STRIP_ROWS = 256


def refuse_oversized(name: object, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{name} has {width}x{height} pixels, and the limit is {MAX_PIXELS // 10**6} million. "
            "Scale it down."
        )


@cache
def _prepare_pillow() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener(thumbnails=False)
    # Its own limit is below a phone's photo. Ours is checked before anything is decoded.
    Image.MAX_IMAGE_PIXELS = None


def _read(file: Path | BinaryIO, name: object) -> Picture:
    """The upright picture in 8-bit sRGB: RGBA if it can be transparent, or else RGB."""
    _prepare_pillow()
    try:
        with Image.open(file, formats=FORMATS) as stored:
            refuse_oversized(name, *stored.size)
            ImageOps.exif_transpose(stored, in_place=True)
            return np.asarray(_in_srgb(stored))
    except UnidentifiedImageError:
        raise InputError(
            f"{name} is not a picture that can be read. Use JPEG, PNG, HEIC, WebP, TIFF or BMP."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, MemoryError) as error:
        cause = (
            str(getattr(error, "strerror", None) or error).strip() or "it does not fit in memory"
        )
        raise InputError(f"Cannot read {name}: {cause}. Check the path and the file.") from None


def _in_srgb(stored: Image.Image) -> Image.Image:
    """Phones save wider colours than a camera on the belt gives, and colour decides a variety."""
    mode = "RGBA" if stored.has_transparency_data else "RGB"
    if stored.mode.startswith("I;16"):
        # Pillow would clip these, where it scales 16-bit colour.
        stored = Image.fromarray((np.asarray(stored) >> 8).astype(np.uint8))
    if stored.mode in (mode, "CMYK") and (embedded := stored.info.get("icc_profile")):
        # As in a viewer, a profile that cannot be used counts as none.
        with suppress(ImageCms.PyCMSError, OSError):
            profile = ImageCms.ImageCmsProfile(io.BytesIO(embedded))
            if "sRGB" not in ImageCms.getProfileDescription(profile):
                srgb = ImageCms.createProfile("sRGB")
                stored = ImageCms.profileToProfile(stored, profile, srgb, outputMode=mode) or stored
    return stored if stored.mode == mode else stored.convert(mode)


def read_bgra(path: Path) -> Picture:
    return cv2.cvtColor(_read(path, path), cv2.COLOR_RGBA2BGRA)


def read_bgr(file: Path | BinaryIO, name: str | None = None) -> Picture:
    """The picture, with anything transparent shown on white as a viewer shows it."""
    pixels = _read(file, name or file)
    try:
        bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    except cv2.error:
        raise InputError(f"Cannot read {name or file}: it does not fit in memory.") from None
    # In strips, since the whole of a large picture's opacity would take many times its memory.
    for top in range(0, len(bgr) if pixels.shape[2] == 4 else 0, STRIP_ROWS):
        strip, opacity = (
            bgr[top : top + STRIP_ROWS],
            pixels[top : top + STRIP_ROWS, :, 3].astype(np.float32) / 255,
        )
        strip[:] = cv2.blendLinear(strip, np.full_like(strip, 255), opacity, 1 - opacity)
    return bgr


def as_jpeg(image_bgr: Picture, quality: int = 95) -> bytes:
    return cv2.imencode(".jpg", image_bgr, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()


def decoded(jpeg: bytes) -> Picture:
    """A picture that `as_jpeg` has encoded."""
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR))


def write_picture(path: Path, image: Picture) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def is_litter(name: str) -> bool:
    return name.startswith(".") or name in LITTER


def pictures_in(folder: Path) -> Iterator[Path]:
    """Picture files at any depth, by name, without hidden files and systems' litter."""
    for path in sorted(folder.rglob("*")):
        litter = any(map(is_litter, path.relative_to(folder).parts))
        if path.suffix.lower() in SUFFIXES and not litter and not path.is_dir():
            yield path


def resized(image: Picture, width: int, height: int) -> Picture:
    """Shrinks by halves and then linearly: nearly as clean as INTER_AREA, and far quicker."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        half = (image.shape[1] // 2, image.shape[0] // 2)
        image = cv2.resize(image, half, interpolation=cv2.INTER_LINEAR)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)


def with_long_side(image: Picture, side_px: int) -> Picture:
    zoom = side_px / max(image.shape[:2])
    return resized(image, *(max(1, round(side * zoom)) for side in image.shape[1::-1]))


def balanced(image_bgr: Picture, gains_rgb: tuple[float, float, float]) -> Picture:
    if gains_rgb == (1, 1, 1):
        return image_bgr
    levels = np.arange(256)[:, None, None] * np.array(gains_rgb[::-1])
    return cv2.LUT(image_bgr, np.minimum(levels + 0.5, 255).astype(np.uint8))
