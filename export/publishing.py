"""A bundle's folder while it is written to: switched in one step, and able to go back.

Files are named by their content, so a new bundle's lie harmlessly beside the old one's until the
manifest is replaced.
"""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from edge.errors import BundleError
from edge.files import PARTIAL_SUFFIX, sha256, write_whole
from edge.runtime.bundle import MANIFEST_FILE, Bundle, holds, read_manifest, sealed
from edge.runtime.manifest import Engine, File, Manifest, Model

log = logging.getLogger(__name__)

WORK_FOLDER = ".export"
OWN_NAME = re.compile(r".+-[0-9a-f]{16}\.(onnx|engine|npz)")

Made = TypeVar("Made", Model, Engine)


class BundleFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.work = path, path / WORK_FOLDER
        # A copy of the manifest as it was published, and the manifest before that.
        self._published, self._previous = self.work / "published.json", self.work / "previous.json"

    def add(self, stem: str, suffix: str, content: bytes) -> File:
        digest = sha256(content)
        file = File(name=f"{stem}-{digest[:16]}{suffix}", sha256=digest)
        if not self.holds(file):
            write_whole(self.path / file.name, content)
        return file

    def copy(self, source: Bundle, *files: File) -> None:
        for file in files:
            if not self.holds(file):
                write_whole(self.path / file.name, source.read(file))

    def holds(self, file: File) -> bool:
        return holds(self.path, file)

    def remember(self, build_key: str, made: Model | Engine) -> None:
        """Notes what was made at once, so that an export cut short loses only one model."""
        write_whole(self.work / "made" / f"{build_key}.json", made.model_dump_json().encode())

    def recall(self, build_key: str, kind: type[Made]) -> Made | None:
        """What was made under this key before, if its files are still whole."""
        with suppress(FileNotFoundError, ValueError):
            made = kind.model_validate_json((self.work / "made" / f"{build_key}.json").read_bytes())
            files = [made.file] if isinstance(made, Engine) else [made.onnx, made.known]
            return made if all(map(self.holds, files)) else None
        return None

    def publish(self, manifest: Manifest) -> None:
        """New engines for the same models do not push the bundle before them out of reach."""
        current = self._sound(self.path / MANIFEST_FILE) or self._sound(self._published)
        if current and portable(current) != portable(manifest):
            write_whole(self._previous, sealed(current))
        for path in (self.path / MANIFEST_FILE, self._published):
            # The unit refreshes before every start, and a full disk should not stop that.
            if self._sound(path) != manifest:
                write_whole(path, sealed(manifest))
        previous = self._sound(self._previous)
        kept = {file.name for file in (*manifest.files, *(previous.files if previous else ()))}
        for path in self.path.iterdir():
            partial = path.name.startswith(".") and path.suffix == PARTIAL_SUFFIX
            if partial or (OWN_NAME.fullmatch(path.name) and path.name not in kept):
                path.unlink()

    def last_good(self) -> Manifest:
        """The one before the current bundle or, if its manifest is spoilt, that as it was."""
        spoilt = not self._sound(self.path / MANIFEST_FILE)
        manifest = (spoilt and self._sound(self._published)) or self._sound(self._previous)
        if not manifest:
            raise BundleError(f"{self.path} holds no earlier bundle. Export or copy one into it.")
        return manifest

    @staticmethod
    def _sound(path: Path) -> Manifest | None:
        with suppress(FileNotFoundError, BundleError):
            return read_manifest(path)
        return None


def portable(manifest: Manifest) -> Manifest:
    """The manifest without all that is tied to one machine."""
    return manifest.with_each_model(lambda m: m.model_copy(update={"engine": None}), engines=None)


@contextmanager
def opened_for_export(path: Path) -> Iterator[BundleFolder]:
    """Refuses a folder that is something else's, and waits for any other export into it."""
    folder = BundleFolder(path)
    in_use = path.exists() and (not path.is_dir() or any(path.iterdir()))
    is_bundle = BundleFolder._sound(path / MANIFEST_FILE) if path.is_dir() else None
    if in_use and not is_bundle and not folder.work.is_dir():
        raise BundleError(f"{path} holds other files than a sound bundle. Give --out a new folder.")
    folder.work.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.work / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another export into %s.", path)
        lock.acquire()
    try:
        yield folder
    finally:
        lock.release()
