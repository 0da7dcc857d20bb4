"""What new fruit is graded under: the open lot, its recipe and the scale, as others change them."""

from __future__ import annotations

import logging
import math
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from edge.decision.declaring import lot_terms
from edge.decision.recipe import refuse_unknown_labels
from edge.errors import ConfigError, InputError
from edge.recipes import Recipe, load_recipe
from edge.runtime.manifest import Manifest
from edge.settings.config import Config
from edge.store.gallery import TaughtPhotos
from edge.store.lessons import LessonBook
from edge.store.records import Records, state_folder
from edge.store.scale import Scale, load_densities, load_scale
from edge.system.health import Alarm, Health
from edge.system.polling import polling
from edge.types import MEASURES, UNDECLARED, LotTerms, Origin

log = logging.getLogger(__name__)

POLL_S = 0.2


@dataclass(frozen=True)
class ActiveLot:
    """The lot that new fruit joins, with all that its fruit is sorted by."""

    id: int
    recipe: Recipe
    # By camera, from 0.
    scales: Mapping[int, Scale] = field(default_factory=dict)
    terms: LotTerms = UNDECLARED
    # Grams a cubic centimetre.
    density: float | None = None

    @property
    def scale(self) -> Scale | None:
        """The first camera's, without which no recipe may sort by size."""
        return self.scales.get(0)


def known_labels(manifest: Manifest, state: Path) -> dict[str, list[str]]:
    """What a recipe's rules may name, with the grades from best to worst."""
    varieties = dict.fromkeys((*manifest.varieties, *TaughtPhotos(state).varieties()))
    known = {"variety": list(varieties), "grade": list(manifest.grades)}
    known["own_grade"] = list(LessonBook(state).own_grades(manifest.grades))
    known["measure"] = list(MEASURES) if manifest.skin else []
    for trait in manifest.traits:
        known.setdefault(trait.kind, []).extend(trait.labels)
    return known


def refuse_unusable(
    recipe: Recipe,
    variety: str | None,
    labels: Mapping[str, list[str]],
    scale: Scale | None,
    config: Config,
) -> None:
    refuse_unknown_labels(recipe, labels)
    lot_terms(variety, recipe, labels["variety"])
    if recipe.needs_size and not scale:
        raise ConfigError(
            f"The recipe {recipe.name} sorts by size, which is not calibrated. Use Size on the "
            "console, or edge-grade calibrate-size."
        )
    state = state_folder(config.state)
    if "weight_g" in recipe.limited and not any(state.glob("density-*.json")):
        raise ConfigError(
            f"The recipe {recipe.name} sorts by weight, which is not calibrated. Use Size on the "
            "console, or edge-grade calibrate-weight."
        )
    own = LessonBook(state).own_grades(labels["grade"])
    refuse_outlets(recipe, {grade: grade for grade in labels["grade"]} | own, config)


def refuse_outlets(recipe: Recipe, grades: Mapping[str, str], config: Config) -> None:
    """Refuses if the sorter could not take these grades where the recipe sends them."""
    for outlet in sorted(recipe.outlets(grades)):
        if why := config.sorter.cannot_reach(outlet, range(1, config.belt.lanes + 1)):
            raise ConfigError(f"The recipe {recipe.name} has the outlet '{outlet}', {why}.")


class LotWatcher:
    """Follows the records on its own thread. `current` is replaced whole, and never waits."""

    def __init__(
        self, config: Config, manifest: Manifest, usual: Recipe, origin: Origin, health: Health
    ) -> None:
        self._config, self._manifest, self._origin, self._health = config, manifest, origin, health
        self.usual, self._state = usual, (state := state_folder(config.state))
        self._records, self._reading, self._held = Records(state), threading.Lock(), ExitStack()
        self._held.callback(self._records.close)
        self._records.finish_lots(math.inf)
        self.current = self._read()
        self._held.enter_context(polling("following the lots", POLL_S, self.refresh))

    def close(self) -> None:
        self._held.close()

    def refresh(self) -> None:
        """Reads the lot and the scale again. Whoever changes them calls it, to see it at once."""
        with self._reading:
            if self._records.lot(self.current.id)["closed_utc"]:
                # A lot that nobody opens gets the latest version of the recipe, if that is sound.
                with suppress(ConfigError):
                    self.usual = load_recipe(self._config.recipe, self._state)
            before, self.current = self.current, self._read()
        if self.current.id != before.id:
            log.info("New fruit goes to lot %d, by %s.", self.current.id, self.current.recipe.name)

    def _read(self) -> ActiveLot:
        """What the lot cannot be sorted by raises an alarm, and stops nothing else."""
        simulated, usual_variety = self._origin == "simulator", self._config.variety
        lot = self._records.current_lot(self.usual, usual_variety, simulated=simulated)
        recipe, labels = lot["recipe"], known_labels(self._manifest, self._state)
        scales, terms, densities = dict[int, Scale](), UNDECLARED, {}
        with self._alarming("scale", "The size calibration cannot be read.", stops=False):
            for camera in range(len(self._config.sources)):
                if scale := load_scale(self._state, self._origin, camera):
                    scales[camera] = scale
            densities = load_densities(self._state, self._origin)
        with self._alarming("recipe", "This lot cannot be sorted by its recipe.", stops=True):
            terms = lot_terms(None, recipe, labels["variety"])
            refuse_unusable(recipe, None, labels, scales.get(0), self._config)
        with self._alarming(
            "variety", "Fruit is not being held to this lot's variety.", stops=False
        ):
            if variety := lot["variety"] or (None if recipe.kind else usual_variety):
                terms = lot_terms(variety, recipe, labels["variety"])
        density = densities.get((terms.declared and terms.declared.kind) or "", densities.get(""))
        return ActiveLot(lot["id"], recipe, scales, terms, density)

    @contextmanager
    def _alarming(self, name: str, fault: str, *, stops: bool) -> Iterator[None]:
        try:
            yield
        except (ConfigError, InputError) as error:
            self._health.set(name, Alarm("lot", fault, f"{error} Or open another lot.", stops))
        else:
            self._health.set(name, None)
