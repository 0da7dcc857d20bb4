"""The encoder's published weights: fetched once from Hugging Face, or read from a folder."""

from __future__ import annotations

import hashlib
import logging
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import httpx
from rich.console import Console
from rich.progress import DownloadColumn, Progress, TransferSpeedColumn

from edge.errors import BundleError

log = logging.getLogger(__name__)

REPOSITORY = "google/siglip2-base-patch16-224"
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
FILE = "model.safetensors"
TIMEOUT_S = httpx.Timeout(300, connect=15)
CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Tail:
    """The end of the published file, which is the picture tower. The rest is not needed."""

    start: int
    size: int
    sha256: str

    def is_end_of(self, path: Path) -> bool:
        digest = hashlib.sha256()
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - self.size))
            while chunk := file.read(CHUNK_BYTES):
                digest.update(chunk)
        return digest.hexdigest() == self.sha256


TOWER = Tail(
    1_129_264_008, 371_536_896, "18961e504f32bb65c0c1bb0ae3d0b23b7b2d587c733644d3df1be655b4a52fb5"
)
TOWER_FILE = "siglip2-picture-tower.bin"


def published_weights(folder: Path | None, cache: Path, tower: Tail = TOWER) -> Path:
    """A file that has been checked to end with the tower. A named folder rules out any fetching."""
    if folder:
        return _found_in(folder, tower)
    kept = cache / TOWER_FILE
    if not (kept.exists() and tower.is_end_of(kept)):
        _fetch(kept, tower)
    return kept


def _url() -> str:
    hub = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
    return f"{hub.rstrip('/')}/{REPOSITORY}/resolve/{REVISION}/{FILE}"


def _found_in(folder: Path, tower: Tail) -> Path:
    if not (path := next((p for p in (folder / FILE, folder / TOWER_FILE) if p.is_file()), None)):
        raise BundleError(f"There is no {FILE} in the folder {folder}. Put {_url()} there.")
    if not tower.is_end_of(path):
        raise BundleError(f"{path} is cut short or is another model's. Replace it with {_url()}.")
    return path


def _fetch(path: Path, tower: Tail) -> None:
    """Goes on from where an earlier try broke off."""
    partial = path.with_suffix(".part")
    try:
        if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
            raise httpx.ConnectError("HF_HUB_OFFLINE is set")
        partial.touch()
        if partial.stat().st_size < tower.size:
            _append_the_rest(partial, tower)
        if not tower.is_end_of(partial):
            partial.unlink()
            raise httpx.DecodingError("what arrived has another hash than the published file")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise BundleError(
            f"The standard bundle's weights cannot be fetched: {str(error) or 'no answer'}. Try "
            f"again with a connection. Or put {_url()} in a folder and name that with --weights "
            "(the setting 'weights'). Or use --bundle starter (for edge-export, --from starter), "
            "which needs no download but knows real fruit poorly."
        ) from None
    partial.replace(path)


def _append_the_rest(partial: Path, tower: Tail) -> None:
    log.info(
        "Fetching the standard bundle's weights (%.0f MB of %s) from Hugging Face into %s. This is "
        "done once, and sends nothing of yours.",
        *(tower.size / 1e6, REPOSITORY, partial.parent),
    )
    held = partial.stat().st_size
    wanted = {"Range": f"bytes={tower.start + held}-{tower.start + tower.size - 1}"}
    columns = (*Progress.get_default_columns(), DownloadColumn(), TransferSpeedColumn())
    with (
        httpx.stream(
            "GET", _url(), headers=wanted, follow_redirects=True, timeout=TIMEOUT_S
        ) as got,
        Progress(*columns, console=Console(stderr=True), disable=not sys.stderr.isatty()) as bar,
        partial.open("ab") as file,
    ):
        if got.status_code != httpx.codes.PARTIAL_CONTENT:
            raise httpx.RequestError(f"the server answered {got.status_code} {got.reason_phrase}")
        task = bar.add_task("Fetching", total=tower.size, completed=held)
        for chunk in got.iter_bytes():
            bar.advance(task, file.write(chunk))
