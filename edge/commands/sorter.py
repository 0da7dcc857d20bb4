"""edge-grade's commands for the integrator's pins."""

from __future__ import annotations

from typing import Annotated

import typer

from edge.errors import SorterError
from edge.settings.config import load_config
from edge.system.terminal import ConfigFile, new_app

app = new_app("Try the sorter's pins, with the service stopped.")


@app.command()
def check(
    pin: Annotated[int, typer.Option(min=1, max=40, help="The output. It goes high for 0.2 s.")],
    read_at: Annotated[int, typer.Option(min=1, max=40, help="An input that is wired to it.")],
    config: ConfigFile = None,
) -> None:
    """Check that an output really moves, by reading it back at another pin."""
    from edge.outputs.gpio import pin_reaches

    load_config(config)
    if not pin_reaches(pin, read_at):
        raise SorterError(
            f"Pin {read_at} does not follow pin {pin}. Check the wire. From JetPack 6 on, a pin "
            "also has to be made a GPIO output in the pinmux, with jetson-io.py or an overlay."
        )
    print(f"Pin {pin} works.")


@app.command()
def off(config: ConfigFile = None) -> None:
    """Set every configured pin low. A process that is killed cannot, so the unit runs this."""
    from edge.outputs.gpio import open_pins

    if pins := load_config(config).sorter.pins:
        with open_pins(pins):
            print(f"Pins {', '.join(map(str, pins))} are low.")
