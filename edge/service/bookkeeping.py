"""What the loop records beside its fruit. Each entry is written after the fruit before it."""

from __future__ import annotations

import logging
from functools import partial

from edge.status.station import Station
from edge.store.belt_memory import save_belt_memory
from edge.store.recorder import Recorder
from edge.types import BeltMemory

log = logging.getLogger(__name__)


class Bookkeeper:
    def __init__(self, station: Station, recorder: Recorder) -> None:
        self._station, self._recorder = station, recorder
        self._drops_recorded = 0
        self._unfinished: tuple[int, set[int]] = station.lots.current.id, set()

    def record_drops(self) -> None:
        lot, dropped = self._station.lots.current.id, self._station.health.losses["frames"]
        if new := dropped - self._drops_recorded:
            self._drops_recorded = dropped
            self._recorder.write(lambda records: records.add_dropped_frames(lot, new))

    def record_blind_time(self, seconds: float) -> None:
        lot = self._station.lots.current.id
        log.warning("The line was blind for %.1f s, and fruit may have passed unseen.", seconds)
        self._recorder.write(lambda records: records.add_blind_time(lot, seconds))

    def finish_lots(self, current: int, with_fruit: set[int]) -> None:
        """Makes final each lot before the current one that has no undecided fruit."""
        if (unfinished := (current, with_fruit - {current})) != self._unfinished:
            self._unfinished = unfinished
            self._recorder.write(lambda records: records.finish_lots(*unfinished))

    def remember_belt(self, camera: int, memory: BeltMemory | None) -> None:
        """Saves the memory once its fruit is on disk, or a kill could leave that in no count."""
        if not (source := self._station.source).simulated:
            save = partial(save_belt_memory, self._station.state, source.origin, camera, memory)
            self._recorder.write(lambda _: None, save)
