"""What the camera loop shares with those who watch it. None of them can hold it up."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from edge.belt.alignment import Passings
from edge.camera.source import Source
from edge.display.overlay import Overlay
from edge.grading.grader import Grader
from edge.grading.teaching import Teacher
from edge.lots.active import LotWatcher
from edge.outputs.sorter import Sorter
from edge.settings.config import Config
from edge.status.live_view import LiveView
from edge.status.tally import Tally
from edge.store.records import Row, state_folder
from edge.store.setup import Setup
from edge.system.health import Health


@dataclass
class Station:
    config: Config
    grader: Grader
    teacher: Teacher
    sources: Sequence[Source]
    lots: LotWatcher
    setup: Setup
    health: Health = field(default_factory=Health)
    tally: Tally = field(default_factory=Tally)
    sorter: Sorter | None = None
    passings: Passings | None = None
    # For how long every camera has looked and seen no fruit.
    seen_empty_s: float = 0
    # Set to have the line started again, under its set-up as it is now.
    new_settings: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self.state = state_folder(self.config.state)
        self.overlay = Overlay(self.grader.manifest.grades)
        self.live_views = [LiveView(self.overlay) for _ in self.sources]
        # The cameras are all of one origin, and this one speaks for them.
        self.source = self.sources[0]

    def status(self) -> Row:
        alarms, (frames_per_s, fruit_per_s) = self.health.alarms(), self.tally.rates()
        return {
            "ready": not any(alarm.stops for alarm in alarms),
            "alarms": [asdict(alarm) for alarm in alarms],
            "simulated": self.source.simulated,
            "cameras": len(self.sources),
            "backend": self.grader.backend,
            "lot": self.lots.current.id,
            "fruit_per_s": round(fruit_per_s, 1),
            "frames_per_s": round(frames_per_s, 1),
            "lost": dict(self.health.losses),
        }
