"""edge-train. PyTorch is imported inside the commands, so that --help works without it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from edge.config import load_config
from edge.terminal import ConfigFile, new_app, run_app
from export.training.datasets import STARTER_CATALOGUE, Data

app = new_app("Label photos, and train, calibrate and evaluate the grader's models.")

DataRoot = Annotated[
    Path, typer.Option("--data", help="The folder that the catalogue's paths start from.")
]
CatalogueFile = Annotated[
    Path, typer.Option(help="Which files to learn from.", show_default="the starter's")
]
RunFolder = Annotated[
    Path, typer.Option(help="The run's folder of checkpoints. A stopped run resumes from it.")
]
Steps = Annotated[int, typer.Option(min=1, help="Optimiser steps.")]
Batch = Annotated[int, typer.Option(min=2, help="Pictures a step.")]
Seed = Annotated[int, typer.Option(min=0)]
Backbone = Annotated[str, typer.Option(help="A timm model.")]
Side = Annotated[int, typer.Option(min=32, help="The side of its square input, in pixels.")]
Pretrained = Annotated[bool, typer.Option(help="Start from the backbone's published weights.")]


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


@app.command()
def detector(
    data: DataRoot,
    out: RunFolder,
    catalogue: CatalogueFile = STARTER_CATALOGUE,
    steps: Steps = 10200,
    batch: Batch = 32,
    seed: Seed = 0,
    compiled: Annotated[
        bool, typer.Option("--compiled", help="Use torch.compile, which needs a C++ compiler.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Train the improved YOLOv8 from scratch."""
    load_config(config)
    from export.training.detector import train_detector
    from export.training.loop import Schedule

    schedule = Schedule(steps, batch, seed)
    print(train_detector(Data(catalogue, data, "train"), schedule, out, compiled=compiled))


@app.command("grade", help="Fine-tune the grade model and its heat map.")
@app.command("variety", help="Fine-tune one variety member. Repeat with other backbones.")
def classifier(
    context: typer.Context,
    data: DataRoot,
    out: RunFolder,
    backbone: Backbone,
    catalogue: CatalogueFile = STARTER_CATALOGUE,
    side: Side = 160,
    pretrained: Pretrained = True,
    steps: Steps = 2000,
    batch: Batch = 32,
    seed: Seed = 0,
    config: ConfigFile = None,
) -> None:
    load_config(config)
    from export.training.classifiers import Backbone, train_grade, train_variety
    from export.training.loop import Schedule

    train = train_grade if context.info_name == "grade" else train_variety
    chosen, schedule = Backbone(backbone, side, pretrained), Schedule(steps, batch, seed)
    print(train(Data(catalogue, data, "train"), chosen, schedule, out))


@app.command()
def calibrate(
    data: DataRoot,
    out: RunFolder,
    catalogue: CatalogueFile = STARTER_CATALOGUE,
    samples: Annotated[int, typer.Option(min=10, help="Crops to draw for each task.")] = 1500,
    config: ConfigFile = None,
) -> None:
    """Fit temperatures, member weights and thresholds on the validation split."""
    load_config(config)
    from export.training.calibration import calibrate_run

    print(calibrate_run(Data(catalogue, data, "val"), out, samples).model_dump_json(indent=2))


@app.command("eval")
def evaluate(
    data: DataRoot,
    bundle: Annotated[Path | None, typer.Option(show_default="the starter")] = None,
    split: Annotated[
        Literal["val", "test"], typer.Option(help="Tune on val; only report test.")
    ] = "val",
    catalogue: CatalogueFile = STARTER_CATALOGUE,
    config: ConfigFile = None,
) -> None:
    """Score a bundle on real photos, through the code that grades them. Prints JSON."""
    from edge.pipeline import open_grader
    from export.training.evaluation import evaluate_bundle

    with open_grader(load_config(config, bundle=bundle)) as grader:
        print(json.dumps(evaluate_bundle(grader, Data(catalogue, data, split)), indent=2))


def main() -> None:
    run_app(app)
