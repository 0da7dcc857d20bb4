"""edge-export."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

import typer

from edge.config import load_config
from edge.manifest import Target
from edge.terminal import ConfigFile, new_app, run_app

JETSON_MARK = Path("/etc/nv_tegra_release")

app = new_app("Build a bundle of models for a target.")


@app.command()
def export(
    target: Annotated[Target, typer.Option(help="cpu: ONNX. cuda and jetson: TensorRT engines.")],
    source: Annotated[
        Path | None,
        typer.Option("--from", help="A bundle or a training run.", show_default="the starter"),
    ] = None,
    out: Annotated[Path | None, typer.Option(show_default="engines/TARGET")] = None,
    compact: Annotated[
        bool,
        typer.Option("--compact", help="Store a training run's weights in a quarter of the space."),
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Turn checkpoints into ONNX, and ONNX into FP16 TensorRT engines."""
    from export.bundling import check_replaceable, portable_draft, publish, with_engines

    load_config(config)
    out = out or Path("engines") / target
    check_replaceable(out)
    draft = portable_draft(source, target, compact=compact)
    away_from_jetson = target == "jetson" and not JETSON_MARK.exists()
    if target != "cpu" and not away_from_jetson:
        draft = with_engines(draft)
    publish(draft, out)
    if away_from_jetson:
        folder = shlex.quote(out.resolve().name)
        print(f"Wrote the portable bundle {out}. Engines have to be built on the Jetson itself.")
        print("Copy the folder there, and beside it run:")
        print(f"  edge-export --target jetson --from {folder} --out {folder}")
    else:
        print(f"Wrote {out}. Grade with it:\n  edge-grade run --bundle {shlex.quote(str(out))}")


def main() -> None:
    run_app(app)
