"""edge-export."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from edge.errors import ConfigError
from edge.runtime.manifest import Precision, Target
from edge.settings.config import load_config
from edge.system.terminal import ConfigFile, WeightsFolder, new_app, run_app

app = new_app("Build a bundle of models for a target.")


@app.command()
def export(
    target: Annotated[
        Target | None, typer.Option(help="cpu: ONNX. cuda and jetson: TensorRT engines.")
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option(
            "--from", help="A bundle, a training run, standard or starter.", show_default="standard"
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(show_default="engines/TARGET")] = None,
    precision: Annotated[
        Precision | None,
        typer.Option(help="The lowest to try.", show_default="fp16; for a CPU, fp32"),
    ] = None,
    frames: Annotated[
        str | None,
        typer.Option(help="A video or folder of your loaded belt, for INT8 and the parity gate."),
    ] = None,
    base: Annotated[
        Path | None,
        typer.Option(help="Supplies the models that a run lacks.", show_default="standard"),
    ] = None,
    compact: Annotated[
        bool,
        typer.Option("--compact", help="Store a training run's weights in a quarter of the space."),
    ] = False,
    refresh: Annotated[
        bool,
        typer.Option("--refresh", help="Rebuild stale engines in --out, or the config's bundle."),
    ] = False,
    rollback: Annotated[
        bool, typer.Option("--rollback", help="Go back to the last good bundle there.")
    ] = False,
    weights: WeightsFolder = None,
    config: ConfigFile = None,
) -> None:
    """Turn checkpoints into ONNX, and ONNX into TensorRT engines that decide as it does."""
    from export import exporting
    from export.summary import print_summary

    settings = load_config(config, weights=weights)
    usual_folder = Path("engines") / target if target else None
    if refresh or rollback:
        if (refresh and rollback) or source or precision or frames or base or compact:
            raise ConfigError(
                "--refresh and --rollback each take only --out, --target or --config."
            )
        out = out or (settings.bundle if config else usual_folder)
        if not out and refresh and config:
            print(f"{config} names no bundle, so there are no engines to refresh.")
            return
        if not out:
            raise ConfigError("Name the bundle's folder with --out.")
        manifest = exporting.refresh(out) if refresh else exporting.roll_back(out)
    elif target and (out := out or usual_folder):
        order = exporting.Order(target, out, source, base, precision, frames, compact)
        manifest = exporting.export(order, settings)
    else:
        raise ConfigError("Give --target jetson, cuda or cpu.")
    print_summary(out, manifest)


def main() -> None:
    run_app(app)
