"""What all commands share: logs and progress on standard error, faults without a traceback."""

from __future__ import annotations

import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from operator import length_hint
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from rich.console import Console
from rich.progress import track

from edge.errors import EdgeError

log = logging.getLogger(__name__)

LOG_EVERY_S = 30
Item = TypeVar("Item")
ConfigFile = Annotated[Path | None, typer.Option(help="A settings file; see config.yaml.")]
BundleFolder = Annotated[
    Path | None,
    typer.Option(
        help="A folder from edge-export, standard or starter.",
        show_default="standard; starter for drawn fruit",
    ),
]
WeightsFolder = Annotated[
    Path | None,
    typer.Option(
        help="A folder with the standard bundle's published weights.", show_default="fetch them"
    ),
]
Variety = Annotated[
    str | None,
    typer.Option(
        help="A kind or a variety. Other fruit goes to recheck.", show_default="mixed fruit"
    ),
]
SourcesOption = Annotated[list[str] | None, typer.Option("--source", help="As for run.")]
StateFolder = Annotated[
    Path | None, typer.Option(help="Where records and taught varieties are kept.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON lines.")]

TRAINING_LIBRARIES = {
    *("torch", "torchvision", "timm", "ultralytics", "transformers", "safetensors"),
    *("scipy", "sklearn", "matplotlib"),
}


def new_app(description: str) -> typer.Typer:
    return typer.Typer(
        help=description, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )


def run_app(app: typer.Typer) -> None:
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 - it was closed for good
    # A name that the terminal cannot show must not stop a belt.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logging.basicConfig(format="%(levelname)s: %(message)s")
    for package in ("edge", "export"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        app()
    except (EdgeError, OSError) as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        if error.name not in TRAINING_LIBRARIES:
            raise
        sys.exit(f"Error: this needs {error.name}. In the checkout, run pip install '.[train]'.")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """A progress bar with the time left. Where nobody is watching, a line in the log at times."""
    if sys.stderr.isatty():
        return track(items, description, total, console=Console(stderr=True))
    return _logged(items, description, total or length_hint(items))


def _logged(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    started_s = logged_s = time.monotonic()
    for done, item in enumerate(items):
        if 0 < done < total and (now_s := time.monotonic()) - logged_s > LOG_EVERY_S:
            left_s, logged_s = (now_s - started_s) * (total / done - 1), now_s
            left = timedelta(seconds=round(left_s))
            log.info("%s: %.0f%%, about %s left.", description, 100 * done / total, left)
        yield item
