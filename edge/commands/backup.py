"""edge-grade backup and restore."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from edge.settings.config import load_config
from edge.system.terminal import ConfigFile, StateFolder, new_app

app = new_app("Backups of the state folder.")


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A new file, such as line.zip.")],
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Copy the records, recipes, teaching and calibration into one file. Grading may go on."""
    from edge.store.backup import back_up
    from edge.store.records import state_folder

    back_up(state_folder(load_config(config, state=state).state), file)
    print(f"Wrote {file}")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="One that edge-grade backup wrote.")],
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Put a backup in place of the state folder's content, which is kept beside it."""
    from edge.store import backup
    from edge.store.records import state_folder

    aside = backup.restore(file, state_folder(load_config(config, state=state).state))
    print(f"Restored {file}." + (f" What was there before is in {aside}." if aside else ""))
