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

from edge.camera.feed import Feed
from edge.camera.source import Source
from edge.camera.sources import cropped, in_real_time, open_source, origin_of
from edge.console.server import Console
from edge.display.window import Window, has_screen
from edge.errors import InputError
from edge.grading.cases import open_arbiter
from edge.grading.grader import Grader, open_grader
from edge.grading.teaching import Teacher, open_teacher
from edge.lots.active import LotWatcher, known_labels, refuse_unusable
from edge.media.video import VideoFile
from edge.outputs.sorter import Sorter
from edge.outputs.wiring import drives_sorter, open_sorter
from edge.recipes import load_recipe
from edge.runtime.manifest import Manifest
from edge.service.announcing import announcing
from edge.service.housekeeping import housekeeping
from edge.service.loop import CameraLoop
from edge.settings.config import Config
from edge.simulator.belt import SimulatedBelt
from edge.status.station import Station
from edge.store.recorder import Recorder
from edge.store.records import Records, Row, set_aside_if_damaged, state_folder
from edge.store.scale import load_scale
from edge.store.service_lock import sole_service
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


def source_of(config: Config, *, wait: bool = False) -> Source:
    if config.source in (None, "sim"):
        belt = SimulatedBelt(config.simulator, config.camera)
        simulated = Source("the simulated belt", belt.frames(), belt.fps, simulated=True)
        return in_real_time(cropped(simulated, config.camera))
    source = open_source(str(config.source), config.camera, wait=wait)
    rehearsal = not source.live and drives_sorter(config.sorter, live=False)
    return in_real_time(source) if rehearsal else source


def serve(
    config: Config, announce: Callable[[Row], None], stop: threading.Event, options: RunOptions
) -> Station | None:
    """Grades until the source ends or `stop` is set. Returns the station, if it got that far."""
    video_out = options.video_out
    if video_out and config.source and video_out.resolve() == Path(config.source).resolve():
        raise InputError(f"--out would overwrite the source, {video_out}. Choose another name.")
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    # Its jobs here are too small to share out, and the models have the cores.
    cv2.setNumThreads(1)
    with ExitStack() as held:
        supervisor = held.enter_context(Supervisor())
        held.enter_context(sole_service(state_folder(config.state)))
        console, health = held.enter_context(closing(Console(config.console))), Health()
        try:
            with abandoned_on_signal(stop):
                grader, teacher, source = _start_up(config, options, supervisor, health, held)
        except Abandoned:
            supervisor.stopping()
            log.info("Stopped during start-up; nothing was graded.")
            return None
        video = held.enter_context(closing(VideoFile(video_out, source.fps))) if video_out else None
        if aside := set_aside_if_damaged(state_folder(config.state)):
            fault = (
                f"The records were damaged, and new ones have been begun. The old are in {aside}."
            )
            health.set("damage", Alarm("disk", fault, "Check the disk, and restore a backup."))
        lots = held.enter_context(closing(_watch_lots(config, grader.manifest, source, health)))
        station = Station(config, grader, teacher, source, lots, health)
        with ExitStack() as outputs:
            announce = outputs.enter_context(announcing(announce, health, stop))
            arbiter = outputs.enter_context(open_arbiter(config)) if options.arbiter else None
            run, recorder, sorter = _open_outputs(station, announce, outputs)
            console.serve(station)
            loop = CameraLoop(
                station, run, recorder, arbiter, sorter, _window(options, stop, held), video
            )
            log.info("Grading %s with %s. Records: %s", source.name, grader.backend, station.state)
            try:
                # The pins need the belt's travel for a little longer than the fruit is graded.
                ended = threading.Event() if sorter and config.sorter.pins else stop
                with closing(Feed(source, config.camera, station.health, ended).frames()) as feed:
                    loop.grade(feed, supervisor, stop)
            finally:
                loop.log_summary()
                console.close()
    if video_out:
        log.info("The overlay is in %s.", video_out)
    if source.faults:
        raise InputError(f"{len(source.faults)} frames could not be read; the others were graded.")
    return station


def _start_up(
    config: Config, options: RunOptions, supervisor: Supervisor, health: Health, held: ExitStack
) -> tuple[Grader, Teacher, Source]:
    # Models first: a camera opened earlier would fill its buffer with old frames.
    supervisor.status("Opening and checking the bundle")
    grader = held.enter_context(open_grader(config))

    def report(fault: str | None) -> None:
        unlearnt = "What was taught cannot be learnt."
        health.set("lessons", Alarm("lot", unlearnt, fault, stops=True) if fault else None)

    simulated = origin_of(config.source) == "simulator"
    teacher = held.enter_context(open_teacher(grader, config, simulated=simulated, report=report))
    if is_jetson() and grader.manifest.engines is None:
        log.warning("This bundle runs on the CPU, and the GPU stands idle. %s", BUILD_ENGINES)
    supervisor.status(f"Waiting for the first frame, to grade with {grader.backend}")
    supervisor.expect_progress_within(FIRST_FRAME_GRACE_S + 2 * config.camera.timeout_s)
    return grader, teacher, source_of(config, wait=options.wait_for_camera)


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


def _open_outputs(
    station: Station, announce: Callable[[Row], None], held: ExitStack
) -> tuple[int, Recorder, Sorter | None]:
    """The outputs close in reverse: the sorter first, and MQTT once the last record is written."""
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
    run = records.start_run(source.name, grader.fingerprint, settings)
    recorder = held.enter_context(
        Recorder(records, lambda row: announce(row | {"simulated": source.simulated}), health)
    )
    held.enter_context(housekeeping(station.state, config.records, recorder, health))
    sorter = open_sorter(config.sorter, manifest.grades, health, run, live=source.live)
    return run, recorder, held.enter_context(sorter)


def _window(options: RunOptions, stop: threading.Event, held: ExitStack) -> Window | None:
    if not options.headless and has_screen():
        return held.enter_context(closing(Window(stop)))
    if not options.headless:
        log.info("There is no screen, so the overlay has no window.")
    return None
