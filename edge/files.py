"""Files that a kill or a power cut cannot leave half written, and arrays as their content."""

from __future__ import annotations

import hashlib
import io
import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

PARTIAL_SUFFIX = ".part"


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_whole(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, and the new is on disk when this returns."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{threading.get_native_id()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def packed(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def unpacked(content: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(content)) as arrays:
        return dict(arrays)


def write_undoably(path: Path, content: bytes) -> None:
    write_whole(path.with_suffix(".before"), path.read_bytes() if path.exists() else b"")
    write_whole(path, content)


def can_undo(path: Path) -> bool:
    return path.with_suffix(".before").exists()


def undo(path: Path) -> None:
    """Puts back what the last `write_undoably` replaced, which may be no file."""
    if not path.with_suffix(".before").replace(path).stat().st_size:
        path.unlink()
