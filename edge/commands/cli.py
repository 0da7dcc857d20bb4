"""edge-grade. Each command imports what it needs, so that --help is quick."""

from __future__ import annotations

import json
import logging
import os
import signal
import sys
import threading
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from edge.commands import backup, lots, setup, sorter, teaching
from edge.errors import ConfigError
from edge.settings.cameras import Direction
from edge.settings.config import for_real_fruit, load_config
from edge.settings.secrets import safe_source
from edge.system.terminal import (
    AsJson,
    BundleFolder,
    ConfigFile,
    SourcesOption,
    StateFolder,
    Variety,
    WeightsFolder,
    new_app,
    progress,
    run_app,
)
from edge.types import TraitKind

log = logging.getLogger(__name__)

app = new_app("Grade fruit from a camera, a video or photos.")

app.add_typer(lots.app)
app.add_typer(teaching.app)
app.add_typer(setup.app)
app.add_typer(backup.app)
app.add_typer(sorter.app, name="sorter")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"edge-grade {version('edge-grade')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def _describe(fruit: dict[str, Any]) -> str:
    doubts = f" ({', '.join(fruit['doubts'])})" if fruit["doubts"] else ""
    traits = "".join(f"{fruit[kind]}, " for kind in get_args(TraitKind) if fruit[kind])
    traits += f"{fruit['diameter_mm']:.0f} mm, " if fruit["diameter_mm"] else ""
    traits += f"{fruit['blemish_share']:.1%} blemished, " if fruit["blemish_share"] else ""
    return (
        f"{fruit['variety']}{'?' * (fruit['route'] == 'guess')} {fruit['confidence']:.0%}, {traits}"
        f"{fruit['grade']} {fruit['grade_confidence']:.0%} -> {fruit['outlet']}{doubts}"
    )


@app.command()
def run(
    source: Annotated[
        list[str] | None,
        typer.Option(
            help="A camera's index or device path, csi:N, gige:NAME, usb3:NAME, an RTSP URL, a "
            "GStreamer pipeline, a video file, a folder of frames, or sim. Give it once for each "
            "camera.",
            show_default="sim",
        ),
    ] = None,
    variety: Variety = None,
    bundle: BundleFolder = None,
    weights: WeightsFolder = None,
    state: StateFolder = None,
    headless: Annotated[bool, typer.Option("--headless", help="Open no window.")] = False,
    as_json: AsJson = False,
    out: Annotated[
        Path | None, typer.Option(help="Also write the overlay to this video file.")
    ] = None,
    require_source: Annotated[
        bool, typer.Option("--require-source", help="Refuse to fall back on the simulated belt.")
    ] = False,
    wait_for_camera: Annotated[
        bool, typer.Option("--wait-for-camera", help="Start, with an alarm, if it is not there.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Grade the fruit that passes a camera, and record each one."""
    settings = load_config(
        config, source=source, variety=variety, bundle=bundle, weights=weights, state=state
    )
    if require_source and settings.source is None:
        raise ConfigError(
            f"No source is configured. Set 'source' in {config or 'a --config file'}."
        )
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    def announce(fruit: dict[str, Any]) -> None:
        line = json.dumps(fruit) if as_json else f"{fruit['id']:>6}  {_describe(fruit)}"
        # Past Python's own buffer, whose lock a stalled reader would keep held at the exit.
        with open(sys.stdout.fileno(), "w", errors="backslashreplace", closefd=False) as output:
            print(line, file=output)

    from edge.service.startup import RunOptions, serve

    serve(settings, announce, stop, RunOptions(headless, out, wait_for_camera))


@app.command()
def image(
    paths: Annotated[list[str], typer.Argument(help="Photos, or folders of them.")],
    whole: Annotated[bool, typer.Option("--whole", help="Take each picture as one fruit.")] = False,
    as_json: AsJson = False,
    out: Annotated[
        Path | None, typer.Option(help="Write annotated pictures to this folder.")
    ] = None,
    variety: Variety = None,
    bundle: BundleFolder = None,
    weights: WeightsFolder = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Grade the fruit in photos."""
    from edge.grading.cases import open_arbiter
    from edge.grading.grader import open_grader
    from edge.grading.photos import grade_photos
    from edge.grading.teaching import open_teacher

    failed = False
    settings = for_real_fruit(
        load_config(config, variety=variety, bundle=bundle, weights=weights, state=state)
    )
    with (
        open_grader(settings) as grader,
        open_teacher(grader, settings),
        open_arbiter(settings) as arbiter,
    ):
        for result in grade_photos(grader, arbiter, settings, paths, whole=whole, out=out):
            if "error" in result:
                log.error("%s", result["error"])
                failed = True
            if as_json:
                print(json.dumps(result), flush=True)
            elif "fruits" in result:
                print(f"{typer.format_filename(result['file'])}: {len(result['fruits'])} fruit")
                for fruit in result["fruits"]:
                    print(f"  {_describe(fruit)}")
    raise typer.Exit(int(failed))


@app.command()
def simulate(
    out: Annotated[Path, typer.Option(help="The video to write, such as belt.mp4.")],
    fruit: Annotated[int | None, typer.Option(help="How many fruit.", show_default="100")] = None,
    seed: Annotated[int | None, typer.Option(show_default="0")] = None,
    photos: Annotated[
        Path | None,
        typer.Option(help="Cut-outs, on white or transparent.", show_default="drawn fruit"),
    ] = None,
    variety: Annotated[
        str | None, typer.Option(help="Draw only this.", show_default="five")
    ] = None,
    grade: Annotated[str | None, typer.Option(help="Draw only this.", show_default="three")] = None,
    lanes: Annotated[int | None, typer.Option(show_default="3")] = None,
    direction: Annotated[Direction | None, typer.Option(show_default="right")] = None,
    step: Annotated[
        float | None, typer.Option(help="Top speed, in diameters a frame.", show_default="0.3")
    ] = None,
    spacing: Annotated[
        float | None,
        typer.Option(help="Least distance in a lane, in diameters.", show_default="2.5"),
    ] = None,
    cameras: Annotated[
        int | None, typer.Option(help="The second's video is belt-2.mp4.", show_default="1")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Write a belt video and its ground truth."""
    from edge.media.video import VideoFile, truth_file
    from edge.simulator.belt import SimulatedBelt

    chosen = {
        "fruit": fruit,
        "seed": seed,
        "photos": photos,
        "variety": variety,
        "grade": grade,
        "lanes": lanes,
        "direction": direction,
        "cameras": cameras,
    }
    settings = load_config(
        config, simulator=chosen | {"step_diameters": step, "spacing_diameters": spacing}
    )
    for number in range(settings.simulator.cameras):
        belt = SimulatedBelt(settings.simulator, settings.camera, number)
        path = out.with_stem(f"{out.stem}-{number + 1}") if number else out
        with closing(VideoFile(path, belt.fps)) as video:
            for frame in progress(belt.frames(), "Filming", len(belt)):
                video.write(frame.image_bgr)
        truth_file(path).write_text(json.dumps(belt.truth()) + "\n")
        print(f"Wrote {path} ({len(belt.fruit)} fruit, {len(belt)} frames) and {truth_file(path)}")


@app.command()
def check(
    as_json: Annotated[
        bool, typer.Option("--json", help="Only print the effective settings.")
    ] = False,
    source: SourcesOption = None,
    bundle: BundleFolder = None,
    weights: WeightsFolder = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Check the settings, the machine, the bundle, the camera, the GPU and the disk."""
    settings = load_config(config, source=source, bundle=bundle, weights=weights, state=state)
    if as_json:
        from edge.service.opening import setup_of

        shown = [safe_source(spec) for spec in settings.sources]
        effective = setup_of(settings).config().model_dump(mode="json")
        several = isinstance(settings.source, tuple)
        print(
            json.dumps(effective | {"source": shown if several else settings.source and shown[0]})
        )
        return
    from edge.commands.checks import run_checks

    sound = True
    for finding in run_checks(settings):
        print(f"{'ok' if finding.sound else 'FAULT':<6}{finding.subject:<8}{finding.detail}")
        sound &= finding.sound
    raise typer.Exit(int(not sound))


@app.command()
def bench(
    video: Annotated[
        Path | None,
        typer.Option(
            "--source", help="A video of your loaded belt.", show_default="a simulated one"
        ),
    ] = None,
    as_json: AsJson = False,
    bundle: BundleFolder = None,
    weights: WeightsFolder = None,
    config: ConfigFile = None,
) -> None:
    """Measure what rate this machine holds, stage by stage. No record or gate is touched."""
    from edge.commands.bench import bench as measure

    logging.getLogger("edge").setLevel(logging.WARNING)
    found = measure(for_real_fruit(load_config(config, bundle=bundle, weights=weights)), video)
    if as_json:
        print(json.dumps(found))
        return
    print(f"{found['backend']}: ready in {found['ready_s']:.1f} s, {found['memory_mb']} MB")
    for stage, ms in found["stages_ms"].items():
        print(f"{ms:8.2f} ms  {stage}")
    print(
        f"The whole line: {found['frames_per_s']:.0f} frames/s and {found['fruit_per_s']:.0f} "
        f"fruit/s, {found['times_real_time']:.1f} times real time. {found['searched']} of "
        f"{found['frames']} frames needed a search.\n"
        f"With room to spare, this machine holds {found['holds_fruit_per_s']:.0f} fruit/s."
    )


def main() -> None:
    # OpenCV and FFmpeg print a stream's address with its password. Our own errors say more.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    # Its arrays here are tiny, and its idle threads would spin on the models' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    run_app(app)
