"""A folder of models with its manifest."""

from __future__ import annotations

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from edge.errors import BundleError, NewerFormatError
from edge.files import sha256
from edge.runtime.manifest import FORMAT, File, Manifest
from edge.settings.documents import describe_faults

MANIFEST_FILE = "manifest.json"
STARTER = Path(__file__).parents[1] / "starter"


def _seal(content: dict[str, Any]) -> str:
    """A hash of the content and not the bytes, so that an editor's line endings change nothing."""
    return sha256(json.dumps(content, sort_keys=True).encode())


def sealed(manifest: Manifest) -> bytes:
    """The manifest's file. Its seal shows up edits, which no parity gate has passed."""
    content = manifest.model_dump(mode="json")
    return json.dumps(content | {"seal": _seal(content)}, indent=2).encode() + b"\n"


def holds(folder: Path, file: File) -> bool:
    path = folder / file.name
    return path.is_file() and sha256(path.read_bytes()) == file.sha256


def read_manifest(path: Path) -> Manifest:
    return _read_sealed(path)[0]


def _read_sealed(path: Path) -> tuple[Manifest, str]:
    try:
        content = json.loads(path.read_bytes())
        if not isinstance(content, dict):
            raise BundleError(f"{path} is no manifest.")
        if content.get("format", FORMAT) not in range(1, FORMAT + 1):
            raise NewerFormatError(
                f"{path} has format {content['format']}, and this edge-grade reads {FORMAT}. "
                "Upgrade edge-grade."
            )
        # Each format has only added fields, whose defaults mean what the older ones did.
        seal = content.pop("seal", None)
        manifest = Manifest.model_validate(content | {"format": FORMAT})
    except ValidationError as error:
        raise BundleError(f"{path} is damaged: {describe_faults(error)}.") from None
    except ValueError as error:
        raise BundleError(f"{path} is not JSON: {error}.") from None
    if seal != _seal(content):
        raise BundleError(f"{path} has been edited. Thresholds belong in config.yaml.")
    return manifest, seal


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    # Names these models and this calibration in the record. Empty until it is published.
    fingerprint: str = ""

    @classmethod
    def open(cls, folder: Path) -> Bundle:
        if not (folder / MANIFEST_FILE).is_file():
            raise BundleError(
                f"{folder} is not a bundle: it has no {MANIFEST_FILE}. Name a folder that "
                "edge-export wrote, or standard or starter."
            )
        try:
            manifest, seal = _read_sealed(folder / MANIFEST_FILE)
            return cls(folder, manifest, seal[:12])
        except BundleError as error:
            restore = f"edge-export --rollback --out {shlex.quote(str(folder))}"
            raise BundleError(f"{error} To restore the last good one: {restore}") from None

    @property
    def rebuild_advice(self) -> str:
        command = f"edge-export --refresh --out {shlex.quote(str(self.folder))}"
        return f"To build and check the engines on this machine: {command}"

    def holds(self, file: File) -> bool:
        return holds(self.folder, file)

    def read(self, file: File) -> bytes:
        path = self.folder / file.name
        content = path.read_bytes() if path.is_file() else None
        if content is not None and sha256(content) == file.sha256:
            return content
        fault = "missing" if content is None else "damaged: its hash is not the manifest's"
        is_engine = any(m.engine and m.engine.file == file != m.onnx for m in self.manifest.models)
        remedy = self.rebuild_advice if is_engine else "Copy or export the bundle again."
        raise BundleError(f"{path} is {fault}. {remedy}")
