"""The settings that were made on the Set-up screen. The service cannot write its settings' file.

Each stands in for the file's value, until that value is itself changed.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import RootModel

from edge import files
from edge.errors import InputError
from edge.settings.config import Config
from edge.settings.documents import Section, validated
from edge.types import Origin


class _Made(Section):
    value: Any
    in_place_of: Any


class Setup:
    """A setting goes by its path, such as belt.lanes or cameras.2.crop. `given` is the file's."""

    def __init__(self, given: Config, state: Path, origin: Origin) -> None:
        self._given, self.file = given, state / f"setup-{origin}.json"

    def standing(self) -> dict[str, Any]:
        if not self.file.exists():
            return {}
        try:
            made = RootModel[dict[str, _Made]].model_validate_json(self.file.read_bytes()).root
        except ValueError:
            raise InputError(f"{self.file} is damaged. Delete it, and set up again.") from None
        given = self._by_path()
        return {
            path: one.value
            for path, one in made.items()
            if path in given and one.in_place_of == given[path]
        }

    def config(self) -> Config:
        return self._with(self.standing(), f"The set-up in {self.file}")

    def change(self, changes: Mapping[str, Any]) -> None:
        """Nothing is written unless the whole of the settings is valid."""
        standing, given = self.standing() | dict(changes), self._by_path()
        if unknown := standing.keys() - given.keys():
            raise InputError(f"This line has no setting {min(unknown)}.")
        self._with(standing, "The set-up")
        made = {
            path: {"value": value, "in_place_of": given[path]} for path, value in standing.items()
        }
        files.write_undoably(self.file, json.dumps(made, indent=1).encode())

    def simulate(self, shows: str) -> None:
        """What the simulated belt carries, until the grader ends."""
        belt = self._given.simulator.model_copy(update={"shows": shows})
        self._given = self._given.model_copy(update={"simulator": belt})

    @property
    def can_undo(self) -> bool:
        return files.can_undo(self.file)

    def undo(self) -> None:
        if not self.can_undo:
            raise InputError("There is no change to undo.")
        files.undo(self.file)

    def _by_path(self) -> dict[str, Any]:
        sections = self._given.model_dump(mode="json", include={"belt", "sorter"})
        for number, camera in enumerate(self._given.mounted, start=1):
            sections[f"cameras.{number}"] = json.loads(json.dumps(dict(camera)))
        return {f"{at}.{name}": value for at in sections for name, value in sections[at].items()}

    def _with(self, settings: Mapping[str, Any], origin: str) -> Config:
        if not settings:
            return self._given
        whole = self._given.model_dump(mode="json")
        for path, value in settings.items():
            section, (*above, name) = whole, path.split(".")
            for heading in above:
                section = section.setdefault(heading, {})
            section[name] = value
        return validated(Config, whole, origin)
