"""Which bundle a command grades with."""

from __future__ import annotations

import json
import os
from pathlib import Path

from edge.media.video import truth_file
from edge.runtime.bundle import MANIFEST_FILE, STARTER, Bundle
from edge.runtime.manifest import Manifest
from edge.settings.config import STANDARD_NAME, STARTER_NAME, Config
from edge.standard.assembly import PARTS, standard_bundle


def bundle_name(config: Config) -> Path:
    """The bundle that is named, or else the standard one, but the starter for drawn fruit."""
    return config.bundle or (STARTER_NAME if _is_drawn(config) else STANDARD_NAME)


def open_bundle(config: Config) -> Bundle:
    return named_bundle(bundle_name(config), config.weights)


def named_bundle(name: Path, weights: Path | None) -> Bundle:
    folder = _folder_of(name)
    return standard_bundle(weights) if folder == PARTS else Bundle.open(folder)


def named_manifest(name: Path | None) -> Manifest:
    """A bundle's manifest, for its labels. This needs no download."""
    return Bundle.open(_folder_of(name or STANDARD_NAME)).manifest


def _folder_of(name: Path) -> Path:
    """A user's own bundle comes first, whatever its folder is called."""
    shipped = {STANDARD_NAME: PARTS, STARTER_NAME: STARTER}
    return name if (name / MANIFEST_FILE).exists() else shipped.get(name, name)


def _is_drawn(config: Config) -> bool:
    if (source := config.sources[0]) == "sim":
        return config.simulator.photos is None
    # Unlike Path's, this does not raise on a pipeline that is too long to be a name.
    if not os.path.isfile(source):
        return False
    try:
        return json.loads(truth_file(Path(source)).read_bytes())["settings"]["photos"] is None
    except (OSError, ValueError, LookupError, TypeError):
        return False
