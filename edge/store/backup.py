"""One file that holds all that a site has made: records, recipes, teaching and calibration."""

from __future__ import annotations

import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from edge.errors import InputError, StoreError
from edge.store.records import DATABASE_FILE, Records, free_name, read_only
from edge.store.service_lock import sole_service

SITE_FILES = ("recipes", "gallery", "lessons", "scale-*.json", "density-*.json", "setup-*.json")
COMMENT = b"edge-grade backup 1"


def back_up(state: Path, out: Path) -> None:
    """The records are copied as of one moment and in their own format, while grading goes on."""
    if out.exists():
        raise InputError(f"{out} is there already. Name a new file.")
    database, files = state / DATABASE_FILE, list(_site_files(state))
    if not (database.exists() or files):
        raise StoreError(f"Nothing has been recorded in {state}. Check --state.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        copy, partial = Path(scratch, DATABASE_FILE), Path(scratch, "backup.zip")
        with zipfile.ZipFile(
            partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive:
            archive.comment = COMMENT
            if database.exists():
                _copy_records(database, copy)
                archive.write(copy, DATABASE_FILE)
            for path in files:
                archive.write(path, path.relative_to(state))
        partial.replace(out)


def restore(backup: Path, state: Path) -> Path | None:
    """Returns the folder into which it has moved what was there. The service has to be stopped."""
    with sole_service(state), tempfile.TemporaryDirectory(dir=state) as scratch:
        try:
            with zipfile.ZipFile(backup) as archive:
                if archive.comment != COMMENT:
                    raise zipfile.BadZipFile("edge-grade backup did not write it")
                archive.extractall(scratch)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise InputError(
                f"{backup} is no whole backup: {error}. Nothing has changed."
            ) from None
        with closing(Records(Path(scratch))) as records:
            records.verify()
        aside = free_name(state / "before-restore")
        for folder, into in ((state, aside), (Path(scratch), state)):
            for path in [
                p for name in (f"{DATABASE_FILE}*", *SITE_FILES) for p in folder.glob(name)
            ]:
                into.mkdir(exist_ok=True)
                shutil.move(path, into)
        # It speaks of fruit that the restored records may not hold.
        for memory in state.glob("belt-*.npz"):
            memory.unlink()
    return aside if aside.exists() else None


def _site_files(state: Path) -> Iterator[Path]:
    for top in (path for name in SITE_FILES for path in state.glob(name)):
        for path in (top, *top.rglob("*")):
            if path.is_file() and not any(p.startswith(".") for p in path.relative_to(state).parts):
                yield path


def _copy_records(database: Path, copy: Path) -> None:
    try:
        with closing(read_only(database)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
    except sqlite3.Error as error:
        raise StoreError(f"Cannot copy {database}: {error}.") from None
