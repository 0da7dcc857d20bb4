"""Keeps the fruit that one run has counted from being counted by the next."""

from __future__ import annotations

import logging
import zipfile
from pathlib import Path

from edge.files import packed, unpacked, write_whole
from edge.types import BeltMemory, Origin

log = logging.getLogger(__name__)


def _file(state: Path, origin: Origin, camera: int) -> Path:
    return state / f"belt-{origin}-{camera + 1}.npz"


def load_belt_memory(state: Path, origin: Origin, camera: int) -> BeltMemory | None:
    try:
        stored = unpacked(_file(state, origin, camera).read_bytes())
        return BeltMemory(travel_px=float(stored.pop("travel_px")), **stored)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, EOFError, KeyError, TypeError, zipfile.BadZipFile) as error:
        log.warning(
            "Fruit under the camera may be counted again. %s: %s",
            _file(state, origin, camera),
            error,
        )
        return None


def save_belt_memory(state: Path, origin: Origin, camera: int, memory: BeltMemory | None) -> None:
    try:
        if memory:
            write_whole(_file(state, origin, camera), packed(vars(memory)))
        else:
            _file(state, origin, camera).unlink(missing_ok=True)
    except OSError as error:
        log.warning("A restart may count the fruit under the camera again: %s", error)
