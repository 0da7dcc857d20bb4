"""edge-grade's commands for setting a line up without its console."""

from __future__ import annotations

import threading
from typing import Annotated

import typer

from edge.errors import InputError
from edge.settings.config import load_config
from edge.system.terminal import (
    BundleFolder,
    ConfigFile,
    SourcesOption,
    StateFolder,
    WeightsFolder,
    new_app,
)

app = new_app("Set a line up.")


@app.command("calibrate-size")
def calibrate_size(
    ball_mm: Annotated[float, typer.Option(min=10, max=300, help="The ball's diameter.")],
    height_mm: Annotated[
        float | None,
        typer.Option(max=10_000, help="From the lens to the belt, to correct perspective."),
    ] = None,
    camera: Annotated[int, typer.Option(min=1, help="Which of several sources.")] = 1,
    source: SourcesOption = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Learn millimetres from a ball of known size, lying or passing under the camera."""
    from edge.camera.capture import Capture
    from edge.grading.size_calibration import measure_ball
    from edge.service.opening import setup_of, sources_of
    from edge.store.records import state_folder
    from edge.store.scale import save_scale

    settings = setup_of(load_config(config, source=source, state=state)).config()
    if camera > len(settings.sources):
        raise InputError(f"There is no camera {camera}. Give --source once for each camera.")
    with_ball = settings.simulator.model_copy(update={"shows": "ball"})
    opened = sources_of(settings.model_copy(update={"simulator": with_ball}))[camera - 1]
    with Capture(opened, settings.camera.timeout_s, threading.Event()) as frames:
        scale, _ = measure_ball(frames, ball_mm, height_mm)
    save_scale(state_folder(settings.state), scale, opened.origin, camera - 1)
    print(f"{ball_mm:g} mm is {scale.ball_px:.1f} pixels on {opened.name}.")


@app.command()
def align(
    source: SourcesOption = None,
    bundle: BundleFolder = None,
    weights: WeightsFolder = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Find where each further camera stands, from fruit that passes. Nothing is recorded."""
    from edge.belt.alignment import as_settings
    from edge.grading.grader import open_grader
    from edge.service.filmed import alignments_in
    from edge.service.opening import setup_of

    setup = setup_of(
        load_config(config, source=source, bundle=bundle, weights=weights, state=state)
    )
    if len((settings := setup.config()).sources) < 2:
        raise InputError("There is only one camera. Give --source once for each.")
    with open_grader(settings) as grader:
        found = alignments_in(grader, settings)
    setup.change(as_settings(found))
    for number, one in found.items():
        print(
            f"Camera {number + 1}: offset {one.offset:g}, shift {one.shift:g}, "
            f"{'' if one.mirrored else 'not '}mirrored, by {one.fruit} fruit."
        )
    print(f"Saved in {setup.file}.")
