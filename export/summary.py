"""What edge-export says when it is done."""

from __future__ import annotations

import shlex
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from edge.parity.agreement import describe
from edge.runtime.manifest import Manifest


def print_summary(folder: Path, manifest: Manifest) -> None:
    table = Table("Model", "Precision", "MB", "Parity", "Passed over", box=box.SIMPLE_HEAD)
    for model in manifest.models:
        engine = model.engine
        size = f"{(folder / (engine.file if engine else model.onnx).name).stat().st_size / 1e6:.1f}"
        if engine:
            parity = describe(engine.parity) if engine.parity else "unchecked"
            table.add_row(model.name, engine.precision, size, parity, "\n".join(engine.notes))
        else:
            table.add_row(model.name, "fp32", size, "the source")
    console = Console(markup=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)
    if any(model.engine and not model.engine.parity for model in manifest.models):
        print("No GPU can run the engines here. The service checks them at its first start.")
    if any(model.engine and model.engine.stopgap for model in manifest.models):
        again = ("--target", manifest.target, "--from", str(folder), "--out", str(folder))
        print("A build failed, perhaps for lack of memory. To try it again, free some and run:")
        print(f"  edge-export {shlex.join(again)}")
    if manifest.target == "jetson" and not manifest.engines:
        name = shlex.quote(folder.resolve().name)
        print(f"{folder} is a portable bundle. Engines have to be built on the Jetson itself.")
        print("Copy the folder there, and beside it run:")
        print(f"  edge-export --target jetson --from {name} --out {name}")
    else:
        print(f"{folder} is ready. Grade with it:")
        print(f"  edge-grade run --bundle {shlex.quote(str(folder))}")
