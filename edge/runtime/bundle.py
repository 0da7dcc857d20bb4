"""A folder of models with its manifest."""

from __future__ import annotations

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from edge.documents import describe_faults
from edge.errors import BundleError, NewerFormatError
from edge.files import sha256
from edge.manifest import FORMAT, File, Manifest

MANIFEST_FILE = "manifest.json"
STARTER = Path(__file__).parents[1] / "starter"


def _seal(content: dict[str, Any]) -> str:
    """Of the content and not the bytes, so that an editor's line endings change nothing."""
    return sha256(json.dumps(content, sort_keys=True).encode())


def sealed(manifest: Manifest) -> bytes:
    """The manifest's file. Its seal shows up edits, which no parity gate has passed."""
    content = manifest.model_dump(mode="json")
    return json.dumps(content | {"seal": _seal(content)}, indent=2).encode() + b"\n"


def read_manifest(path: Path) -> Manifest:
    try:
        content = json.loads(path.read_bytes())
        if not isinstance(content, dict):
            raise BundleError(f"{path} is no manifest.")
        if content.get("format", FORMAT) != FORMAT:
            raise NewerFormatError(
                f"{path} has format {content['format']}, and this edge-grade reads {FORMAT}. "
                "Upgrade edge-grade."
            )
        seal, manifest = content.pop("seal", None), Manifest.model_validate(content)
    except ValidationError as error:
        raise BundleError(f"{path} is damaged: {describe_faults(error)}.") from None
    except ValueError as error:
        raise BundleError(f"{path} is not JSON: {error}.") from None
    if seal != _seal(content):
        raise BundleError(f"{path} has been edited. Thresholds belong in config.yaml.")
    return manifest


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path | None) -> Bundle:
        """The bundle in a folder, or the starter."""
        folder = folder or STARTER
        if not (folder / MANIFEST_FILE).is_file():
            raise BundleError(
                f"{folder} is not a bundle: it has no {MANIFEST_FILE}. Name a folder that "
                "edge-export wrote, or leave --bundle out to use the starter."
            )
        try:
            return cls(folder, read_manifest(folder / MANIFEST_FILE))
        except BundleError as error:
            restore = f"edge-export --rollback --out {shlex.quote(str(folder))}"
            raise BundleError(f"{error} To restore the last good one: {restore}") from None

    @property
    def fingerprint(self) -> str:
        """Names these models and this calibration in the record."""
        return _seal(self.manifest.model_dump(mode="json"))[:12]

    @property
    def rebuild_advice(self) -> str:
        command = f"edge-export --refresh --out {shlex.quote(str(self.folder))}"
        return f"To build and check the engines on this machine: {command}"

    def read(self, file: File) -> bytes:
        path = self.folder / file.name
        content = path.read_bytes() if path.is_file() else None
        if content is not None and sha256(content) == file.sha256:
            return content
        fault = "missing" if content is None else "damaged: its hash is not the manifest's"
        is_engine = any(m.engine and m.engine.file == file != m.onnx for m in self.manifest.models)
        remedy = self.rebuild_advice if is_engine else "Copy or export the bundle again."
        raise BundleError(f"{path} is {fault}. {remedy}")
