"""Opens all that the camera loop needs, in the right order, and runs it."""

from __future__ import annotations

import logging
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import cv2

from edge.belt.encoder import Encoder
from edge.camera.merging import merged
from edge.camera.source import Source
from edge.camera.sources import origin_of
from edge.console.server import Console
from edge.display.window import Window, has_screen
from edge.errors import InputError
from edge.grading.cases import open_arbiter
from edge.grading.grader import Grader, open_grader
from edge.grading.teaching import open_teacher
from edge.lots.active import LotWatcher, known_labels, refuse_unusable
from edge.media.video import VideoFile
from edge.outputs.wiring import drives_sorter, open_sorter
from edge.recipes import load_recipe
from edge.runtime.manifest import Manifest
from edge.service.announcing import announcing
from edge.service.housekeeping import housekeeping
from edge.service.loop import CameraLoop
from edge.service.opening import setup_of, sources_of
from edge.settings.config import Config
from edge.status.station import Station
from edge.store.recorder import Recorder
from edge.store.records import Records, Row, set_aside_if_damaged, state_folder
from edge.store.scale import load_scale
from edge.store.service_lock import sole_service
from edge.store.setup import Setup
from edge.system.health import Alarm, Health
from edge.system.jetson import BUILD_ENGINES, is_jetson
from edge.system.supervision import Abandoned, Supervisor, abandoned_on_signal

log = logging.getLogger(__name__)

# Beyond the camera's own timeouts: for opening it, and for the models' slow first run.
FIRST_FRAME_GRACE_S = 120
# With Python's usual 5 ms, the loop and a due pulse would wait that long behind a web request.
SWITCH_INTERVAL_S = 0.0005


@dataclass(frozen=True)
class RunOptions:
    headless: bool = True
    video_out: Path | None = None
    wait_for_camera: bool = False
    # A key in the environment turns it on, whatever the settings say.
    arbiter: bool = True


def serve(
    given: Config, announce: Callable[[Row], None], stop: threading.Event, options: RunOptions
) -> Station | None:
    """Grades until the source ends or `stop` is set. Returns the station, if it got that far."""
    video_out = options.video_out
    if video_out and video_out.resolve() in (Path(spec).resolve() for spec in given.sources):
        raise InputError(f"--out would overwrite the source, {video_out}. Choose another name.")
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    # Its jobs here are too small to share out, and the models have the cores.
    cv2.setNumThreads(1)
    with ExitStack() as held:
        supervisor = held.enter_context(Supervisor())
        held.enter_context(sole_service(state_folder(given.state)))
        console = held.enter_context(closing(Console(given.console)))
        try:
            with abandoned_on_signal(stop):
                # Models first: a camera opened earlier would fill its buffer with old frames.
                supervisor.status("Opening and checking the bundle")
                grader = held.enter_context(open_grader(given))
            if is_jetson() and grader.manifest.engines is None:
                log.warning(
                    "This bundle runs on the CPU, and the GPU stands idle. %s", BUILD_ENGINES
                )
            supervisor.status(f"Waiting for the first frame, to grade with {grader.backend}")
            supervisor.expect_progress_within(FIRST_FRAME_GRACE_S + 2 * given.camera.timeout_s)
            line = _Line(
                setup_of(given), grader, announce, stop, options, supervisor, console, held
            )
            while (station := line.run()).new_settings.is_set() and not stop.is_set():
                log.info("Starting again with the new set-up.")
        except Abandoned:
            supervisor.stopping()
            log.info("Stopped during start-up; nothing was graded.")
            return None
    if video_out:
        log.info("The overlay is in %s.", video_out)
    if faults := sum(len(source.faults) for source in station.sources):
        raise InputError(f"{faults} frames could not be read; the others were graded.")
    return station


@dataclass
class _Line:
    """What lasts while the set-up changes. `held` closes it at the very end."""

    setup: Setup
    grader: Grader
    announce: Callable[[Row], None]
    stop: threading.Event
    options: RunOptions
    supervisor: Supervisor
    console: Console
    held: ExitStack
    screens: tuple[Window | None, VideoFile | None] | None = None

    def run(self) -> Station:
        with ExitStack() as opened:
            station, stop = self._open_station(opened), self.stop
            config, health = station.config, station.health
            announce = opened.enter_context(announcing(self.announce, health, stop))
            arbiter = opened.enter_context(open_arbiter(config)) if self.options.arbiter else None
            run, recorder = _open_records(station, announce, opened)
            encoder = _open_sorter(station, run, opened)
            self.screens = self.screens or self._open_screens(station.source.fps)
            loop = CameraLoop(station, run, recorder, arbiter, encoder, *self.screens)
            self.console.serve(station)
            log.info(
                "Grading %s with %s. Records: %s",
                _names(station),
                self.grader.backend,
                station.state,
            )
            try:
                # The pins need the belt's travel for a little longer than the fruit is graded.
                ended = threading.Event() if station.sorter and config.sorter.pins else stop
                with closing(merged(station.sources, config.mounted, health, ended)) as feed:
                    loop.grade(feed, self.supervisor, stop)
            finally:
                loop.log_summary()
                self.console.close()
        return station

    def _open_station(self, opened: ExitStack) -> Station:
        setup, health, grader = self.setup, Health(), self.grader
        config = setup.config()
        simulated = origin_of(config.sources[0]) == "simulator"
        if made := setup.standing():
            log.info("From the set-up in %s: %s.", setup.file, ", ".join(made))

        def report(fault: str | None) -> None:
            unlearnt = "What was taught cannot be learnt."
            health.set("lessons", Alarm("lot", unlearnt, fault, stops=True) if fault else None)

        with abandoned_on_signal(self.stop):
            teacher = opened.enter_context(
                open_teacher(grader, config, simulated=simulated, report=report)
            )
            # A camera that refuses a new setting must leave the console up, to undo that from.
            sources = sources_of(config, wait=self.options.wait_for_camera or bool(self.screens))
        if aside := set_aside_if_damaged(state_folder(config.state)):
            fault = (
                f"The records were damaged, and new ones have been begun. The old are in {aside}."
            )
            health.set("damage", Alarm("disk", fault, "Check the disk, and restore a backup."))
        lots = opened.enter_context(
            closing(_watch_lots(config, grader.manifest, sources[0], health))
        )
        return Station(config, grader, teacher, sources, lots, setup, health)

    def _open_screens(self, fps: float) -> tuple[Window | None, VideoFile | None]:
        out, wants_window = self.options.video_out, not self.options.headless
        video = self.held.enter_context(closing(VideoFile(out, fps))) if out else None
        if wants_window and has_screen():
            return self.held.enter_context(closing(Window(self.stop))), video
        if wants_window:
            log.info("There is no screen, so the overlay has no window.")
        return None, video


def _names(station: Station) -> str:
    return " and ".join(dict.fromkeys(source.name for source in station.sources))


def _watch_lots(config: Config, manifest: Manifest, source: Source, health: Health) -> LotWatcher:
    """A camera's line starts whatever its recipe lacks, for the console to mend that from."""
    state = state_folder(config.state)
    usual = load_recipe(config.recipe, state)
    if not source.live:
        labels, scale = known_labels(manifest, state), load_scale(state, source.origin)
        refuse_unusable(usual, config.variety, labels, scale, config)
    lots = LotWatcher(config, manifest, usual, source.origin, health)
    if declared := lots.current.terms.declared:
        log.info("Lot %d is declared as %s.", lots.current.id, declared.variety)
    return lots


def _open_records(
    station: Station, announce: Callable[[Row], None], held: ExitStack
) -> tuple[int, Recorder]:
    """They close in reverse: MQTT once the last record is written."""
    grader, source, health = station.grader, station.source, station.health
    config, manifest = station.config, grader.manifest
    if config.mqtt.host:
        from edge.status.mqtt import Publisher

        held.enter_context(Publisher(config.mqtt, station.state, health, station.status))
    records = held.enter_context(closing(Records(station.state)))
    settings = config.model_dump(mode="json", include={"detector", "belt", "decision", "size"})
    settings["calibration"] = grader.judge.calibration.model_dump(mode="json")
    settings["origin"] = source.origin
    settings["labels"] = known_labels(manifest, station.state)
    run = records.start_run(_names(station), grader.fingerprint, settings)
    recorder = held.enter_context(
        Recorder(records, lambda row: announce(row | {"simulated": source.simulated}), health)
    )
    held.enter_context(housekeeping(station.state, config.records, recorder, health))
    return run, recorder


def _open_sorter(station: Station, run: int, held: ExitStack) -> Encoder | None:
    """Gives the station its sorter. Returns the encoder, if the sorter brings its counts."""
    config, source = station.config.sorter, station.source
    counting, view_mm = config.encoder, config.view_mm or 1
    is_counted = counting.mm_a_count and drives_sorter(config, live=source.live)
    encoder = Encoder(counting, view_mm) if is_counted else None

    def simulated_count() -> int:
        travel = source.simulated_travel() if source.simulated_travel else 0
        return counting.wrapped(travel * view_mm / (counting.mm_a_count or 1))

    station.sorter = held.enter_context(
        open_sorter(
            config,
            station.grader.manifest.grades,
            station.health,
            run,
            live=source.live,
            encoder=encoder,
            simulated_count=simulated_count,
        )
    )
    return encoder
