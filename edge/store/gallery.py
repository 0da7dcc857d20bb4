"""The varieties that a site has taught: a folder of reference photos for each."""

from __future__ import annotations

import logging
import shutil
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from edge.errors import InputError
from edge.files import packed, sha256, unpacked, write_whole
from edge.kinds import same_name
from edge.media.pictures import pictures_in, read_bgr
from edge.runtime.runner import side_by_side
from edge.types import Floats, Picture

log = logging.getLogger(__name__)

MAX_NAME_LENGTH = 60


class TaughtPhotos:
    """The photos are the record. Embeddings are a cache, made again for each new encoder."""

    def __init__(self, state: Path) -> None:
        self.folder = state / "gallery"

    def varieties(self) -> list[str]:
        return sorted(path.name for path in self.folder.glob("[!.]*") if path.is_dir())

    def stamp(self) -> list[tuple[str, int]]:
        """Changes whenever a photo is added or removed."""
        return [(name, (self.folder / name).stat().st_mtime_ns) for name in self.varieties()]

    def add(self, variety: str, jpegs: Sequence[bytes]) -> None:
        for jpeg in jpegs:
            write_whole(self.folder / variety / f"{sha256(jpeg)[:16]}.jpg", jpeg)

    def forget(self, variety: str) -> None:
        if variety not in self.varieties():
            taught = ", ".join(self.varieties()) or "nothing"
            raise InputError(f"'{variety}' was not taught. {self.folder} holds {taught}.")
        shutil.rmtree(self.folder / variety)

    def embeddings(
        self, encoder: str, embed: Callable[[Picture], Floats], more: Mapping[str, list[Path]]
    ) -> dict[str, Floats]:
        """For each variety, what `embed` gives for each of its photos, here and in `more`."""
        cache_file = self.folder / ".embeddings" / f"{encoder}.npz"
        cached: dict[str, Floats] = {}
        with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
            stored = unpacked(cache_file.read_bytes())
            cached = dict(zip(stored["keys"].tolist(), stored["embeddings"], strict=True))
        photos = {
            f"{path.relative_to(self.folder.parent)} {path.stat().st_mtime_ns}": (variety, path)
            for variety in sorted({*self.varieties(), *more})
            for path in (*pictures_in(self.folder / variety), *more.get(variety, ()))
        }

        def embedded(key: str) -> Floats | None:
            try:
                return embed(read_bgr(photos[key][1]))
            except InputError as error:
                log.error("A reference photo is left out: %s", error)
                return None

        new = [key for key in photos if key not in cached]
        known = cached | dict(zip(new, side_by_side(embedded, new), strict=True))
        current, by_variety = {}, defaultdict(list)
        for key, (variety, _) in photos.items():
            if (rows := known[key]) is not None:
                current[key] = rows
                by_variety[variety].append(rows)
        if current and current.keys() != cached.keys():
            # A reader without the right to write only has the work again next time.
            with suppress(OSError):
                arrays = {"keys": list(current), "embeddings": list(current.values())}
                write_whole(cache_file, packed(arrays))
        return {variety: np.stack(rows) for variety, rows in by_variety.items()}


def plain_name(typed: str, known: Sequence[str]) -> str:
    """A name that can be a folder's, spelt as a known one is but for capitals and hyphens."""
    name = unicodedata.normalize("NFC", typed.strip())
    plain = name.isprintable() and not name.startswith((".", "_")) and not set(name) & set("/\\")
    if not plain or not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InputError(
            f"{typed!r} cannot be a name. Use up to {MAX_NAME_LENGTH} characters, with no "
            "slash and no dot or underscore at the start."
        )
    return next((other for other in known if same_name(other, name)), name)
