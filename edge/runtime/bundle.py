"""A folder of models with its manifest."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from edge.config import describe_faults
from edge.errors import BundleError
from edge.manifest import FORMAT, File, Manifest

MANIFEST_FILE = "manifest.json"
STARTER = Path(__file__).parents[1] / "starter"
REMEDY = "Make it again with edge-export."


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path | None) -> Bundle:
        """The bundle in a folder, or the starter."""
        folder = folder or STARTER
        path = folder / MANIFEST_FILE
        if not path.is_file():
            raise BundleError(
                f"{folder} is not a bundle: it has no {MANIFEST_FILE}. Name a folder that "
                "edge-export wrote, or leave --bundle out to use the starter."
            )
        try:
            content = json.loads(path.read_bytes())
            if isinstance(content, dict) and content.get("format", FORMAT) != FORMAT:
                raise BundleError(
                    f"{path} has format {content['format']}, and this edge-grade reads {FORMAT}. "
                    "Upgrade edge-grade."
                )
            return cls(folder, Manifest.model_validate(content))
        except ValidationError as error:
            raise BundleError(f"{path} is damaged: {describe_faults(error)}. {REMEDY}") from None
        except ValueError as error:
            raise BundleError(f"{path} is not JSON: {error}. {REMEDY}") from None

    @property
    def fingerprint(self) -> str:
        """Names these models and this calibration in the record."""
        return sha256(self.manifest.model_dump_json().encode())[:12]

    def read(self, file: File) -> bytes:
        path = self.folder / file.name
        if not path.is_file():
            raise BundleError(f"{path} is missing from its bundle. {REMEDY}")
        content = path.read_bytes()
        if sha256(content) != file.sha256:
            raise BundleError(f"{path} is damaged: its hash is not the manifest's. {REMEDY}")
        return content
