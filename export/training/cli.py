"""edge-train. PyTorch is imported inside the commands, so that --help works without it."""

from __future__ import annotations

import json
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Literal

import typer

from edge.runtime.manifest import Profile, Target
from edge.settings.config import for_real_fruit, load_config
from edge.system.terminal import ConfigFile, new_app, run_app
from export.training.settings import (
    GRADE_BACKBONE,
    IMPROVED_YOLO,
    PAPER_MEMBERS,
    USUAL_ENCODER,
    Effort,
    Mode,
    Variant,
)

app = new_app("Label photos, and train, calibrate and evaluate the grader's models.")

DataFolder = Annotated[
    Path, typer.Option("--data", help="Class folders, a YOLO data set, or a catalogue's folder.")
]
DataFolders = Annotated[
    list[Path],
    typer.Option("--data", help="May be repeated. Its labels say which model it is for."),
]
RunFolder = Annotated[
    Path, typer.Option(help="The run's folder of checkpoints. A stopped run resumes from it.")
]
Steps = Annotated[int | None, typer.Option(min=1, help="Optimiser steps.", show_default="by mode")]
Batch = Annotated[int, typer.Option(min=2, help="Pictures a step.")]
Crops = Annotated[int | None, typer.Option(min=10, help="Crops that a head is fitted on.")]
Seed = Annotated[int, typer.Option(min=0)]
Backbone = Annotated[str, typer.Option(help="A timm model, or NAME@SIDE for another input size.")]
Backbones = Annotated[
    list[str] | None,
    typer.Option(
        "--backbone", help="NAME or NAME@SIDE; repeat it.", show_default="the paper's four"
    ),
]
Pretrained = Annotated[bool, typer.Option(help="Start from the backbones' published weights.")]
Credit = Annotated[list[str] | None, typer.Option(help="Who made the data, for the manifest.")]
Order = Annotated[str, typer.Option(help="The folders from best to worst, with commas between.")]
Budget = Annotated[
    float, typer.Option(min=0, max=1, help="The share that may be routed as unsure.")
]
ChosenProfile = Annotated[
    Profile, typer.Option(help="paper: as published. line: a cascade. plain: each member once.")
]


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]


def _print_next(*command: object) -> None:
    print(f"Next: {shlex.join(map(str, command))}")


def _print_export(run: Path, scored_on: Path | None = None) -> None:
    _print_next("edge-export", "--target", "cpu", "--from", run, "--out", run / "bundle")
    if scored_on:
        _print_next("edge-train", "eval", "--data", scored_on, "--bundle", run / "bundle")


@app.command()
def line(
    empty: Annotated[Path, typer.Option(help="A short video of the empty, running belt.")],
    out: RunFolder,
    grade: Annotated[
        list[str] | None, typer.Option(help="NAME=VIDEO_OR_FOLDER; repeat it, best grade first.")
    ] = None,
    variety: Annotated[
        list[str] | None, typer.Option(help="NAME=VIDEO_OR_FOLDER; repeat it.")
    ] = None,
    bundle: Annotated[
        Path | None, typer.Option(help="The current bundle.", show_default="standard")
    ] = None,
    target: Target = "cpu",
    steps: Steps = None,
    pretrained: Pretrained = True,
    seed: Seed = 0,
    config: ConfigFile = None,
) -> None:
    """Teach your own grades or varieties from videos, without drawing a box."""
    settings = for_real_fruit(load_config(config, bundle=bundle))
    from export.training.own_line import teach_line

    effort = Effort("full", steps, seed=seed, pretrained=pretrained)
    teach_line(empty, grade or [], variety or [], out, target, effort, settings)


@app.command()
def bundle(
    varieties: Annotated[Path, typer.Option(help="A folder of photos for each variety.")],
    grades: Annotated[Path, typer.Option(help="A folder of photos for each grade.")],
    out: RunFolder,
    boxes: Annotated[
        Path | None,
        typer.Option(help="A YOLO data set.", show_default="keep the starter's detector"),
    ] = None,
    backbones: Backbones = None,
    grade_backbone: Backbone = GRADE_BACKBONE,
    encoder: Backbone = USUAL_ENCODER,
    mode: Mode = "paper",
    profile: ChosenProfile = "paper",
    budget: Budget = 0.15,
    order: Order = "",
    target: Target = "cpu",
    steps: Steps = None,
    batch: Batch = 32,
    crops: Crops = None,
    pretrained: Pretrained = True,
    seed: Seed = 0,
    credit: Credit = None,
    config: ConfigFile = None,
) -> None:
    """Train, calibrate and export a whole bundle, into OUT/bundle."""
    settings = load_config(config)
    from export.training.steps import Run, export_run

    run = Run(out, Effort(mode, steps, batch, crops, seed, pretrained), credit or [])
    run.check(varieties, grades, _names(order), boxes)
    if boxes:
        run.train_detector(boxes, IMPROVED_YOLO)
    run.train_varieties(varieties, backbones or PAPER_MEMBERS)
    run.train_head("grade", grades, grade_backbone, _names(order))
    run.add_encoder(encoder)
    run.calibrate([varieties, grades], profile, budget)
    run.print_scores(varieties, grades)
    export_run(out, target, None, settings)


@app.command()
def detector(
    data: DataFolder,
    out: RunFolder,
    variant: Variant = IMPROVED_YOLO,
    steps: Steps = None,
    batch: Batch = 32,
    seed: Seed = 0,
    compiled: Annotated[
        bool, typer.Option("--compiled", help="Use torch.compile, which needs a C++ compiler.")
    ] = False,
    credit: Credit = None,
    config: ConfigFile = None,
) -> None:
    """Train YOLOv8 from scratch."""
    load_config(config)
    from export.training.steps import Run

    run = Run(out, Effort("full", steps, batch, seed=seed), credit or [])
    run.train_detector(data, variant, compiled=compiled)
    _print_export(out, data)


@app.command()
def variety(
    data: DataFolder,
    out: RunFolder,
    backbones: Backbones = None,
    mode: Annotated[
        Mode, typer.Option(help="quick: heads only. paper: last blocks, jointly. full: all layers.")
    ] = "quick",
    teacher: Annotated[
        Path | None, typer.Option(help="A run whose members teach these, in mode full.")
    ] = None,
    steps: Steps = None,
    batch: Batch = 32,
    crops: Crops = None,
    pretrained: Pretrained = True,
    seed: Seed = 0,
    credit: Credit = None,
    config: ConfigFile = None,
) -> None:
    """Train variety members. Each backbone becomes one."""
    load_config(config)
    from export.training.steps import Run

    run = Run(out, Effort(mode, steps, batch, crops, seed, pretrained), credit or [])
    run.train_varieties(data, backbones or PAPER_MEMBERS, teacher)
    run.print_scores(data, role="variety")
    _print_next("edge-train", "calibrate", "--data", data, "--out", out)


@app.command("damage", help="Train a damage model.")
@app.command("ripeness", help="Train a ripeness model.")
@app.command("grade", help="Train the grade model and its heat map.")
def head(
    context: typer.Context,
    data: DataFolder,
    out: RunFolder,
    backbone: Backbone = GRADE_BACKBONE,
    order: Order = "",
    varieties: Annotated[
        list[str] | None,
        typer.Option("--for", help="A variety that ripeness or damage is for.", show_default="all"),
    ] = None,
    mode: Annotated[
        Literal["quick", "full"], typer.Option(help="quick: the head only. full: all layers.")
    ] = "quick",
    steps: Steps = None,
    batch: Batch = 32,
    crops: Crops = None,
    pretrained: Pretrained = True,
    seed: Seed = 0,
    credit: Credit = None,
    config: ConfigFile = None,
) -> None:
    load_config(config)
    from export.training.steps import Run

    run = Run(out, Effort(mode, steps, batch, crops, seed, pretrained), credit or [])
    run.train_head(context.info_name, data, backbone, _names(order), varieties or [])
    run.print_scores(data, role=context.info_name)
    _print_next("edge-train", "calibrate", "--data", data, "--out", out)


@app.command()
def skin(
    data: Annotated[Path, typer.Option("--data", help="A catalogue's folder.")],
    out: RunFolder,
    steps: Steps = None,
    batch: Batch = 32,
    pretrained: Pretrained = True,
    seed: Seed = 0,
    config: ConfigFile = None,
) -> None:
    """Train the model that marks the fruit, its blemishes and their decay."""
    load_config(config)
    from export.training.steps import Run

    Run(out, Effort("full", steps, batch, seed=seed, pretrained=pretrained)).train_skin(data)
    _print_export(out)


@app.command()
def encoder(
    out: RunFolder,
    backbone: Backbone = USUAL_ENCODER,
    pretrained: Pretrained = True,
    config: ConfigFile = None,
) -> None:
    """Give the gallery an encoder of its own, such as DINOv2 or CLIP. It is not trained."""
    load_config(config)
    from export.training.steps import Run

    Run(out, Effort("quick", pretrained=pretrained)).add_encoder(backbone)


@app.command()
def calibrate(
    data: DataFolders,
    out: RunFolder,
    profile: ChosenProfile = "line",
    budget: Budget = 0.15,
    crops: Annotated[int | None, typer.Option(min=10, help="Validation crops a model.")] = None,
    config: ConfigFile = None,
) -> None:
    """Fit temperatures, weights and thresholds on the validation split, and fill the gallery."""
    load_config(config)
    from export.training.steps import Run

    run = Run(out, Effort("quick", crops=crops))
    print(run.calibrate(data, profile, budget, crops).model_dump_json(indent=2))
    # Standard output stays one JSON document.
    with redirect_stdout(sys.stderr):
        run.print_scores(*data)
        _print_export(out)


@app.command("eval")
def evaluate(
    data: DataFolders,
    bundle: Annotated[Path | None, typer.Option(show_default="standard")] = None,
    split: Annotated[
        Literal["val", "test"], typer.Option(help="Tune on val; only report test.")
    ] = "val",
    page: Annotated[Path | None, typer.Option("--html", help="Also write a page here.")] = None,
    config: ConfigFile = None,
) -> None:
    """Score a bundle on held-out photos, through the code that grades them. Prints JSON."""
    from edge.grading.grader import open_grader
    from export.training.datasets import open_data
    from export.training.evaluation.page import write_page
    from export.training.evaluation.tasks import evaluate_on

    sets = [open_data(folder, split) for folder in data]
    settings = for_real_fruit(load_config(config, bundle=bundle))
    with open_grader(settings) as grader:
        results = [result for one in sets for result in evaluate_on(grader, one)]
    print(json.dumps({result.title: result.figures for result in results}, indent=2))
    if page:
        write_page(page, f"{settings.bundle} on {split}", results)


@app.command()
def standard(
    data: DataFolder,
    out: RunFolder,
    steps: Annotated[int, typer.Option(min=1, help="Optimiser steps.")] = 1000,
    crops: Annotated[int, typer.Option(min=10, help="Crops that the encoder is fitted on.")] = 3000,
    seed: Seed = 0,
    config: ConfigFile = None,
) -> None:
    """Make the standard bundle's files that ship in the package, into OUT/parts."""
    load_config(config)
    from export.training.loop import Schedule
    from export.training.standard.making import make_parts

    print(f"Wrote {make_parts(data, out, Schedule(steps, 8, seed), crops)}")


@app.command()
def label(
    photos: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    out: Annotated[Path, typer.Option(help="Where boxes and cut-outs go.")],
    single: Annotated[bool, typer.Option("--single", help="Each photo shows one fruit.")] = False,
    config: ConfigFile = None,
) -> None:
    """Let pretrained models box and cut out the fruit in a folder of photos."""
    load_config(config)
    from export.training.labelling import label_folder

    print(f"Model-labelled {label_folder(photos, out, single=single)} photos into {out}")


def main() -> None:
    run_app(app)
