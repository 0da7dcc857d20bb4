"""Opens those of the sorter's outputs that are configured."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from edge.outputs.gpio import Ejectors, open_pins
from edge.outputs.registers import Registers
from edge.outputs.sorter import Output, Sorter
from edge.settings.config import SorterConfig
from edge.system.health import Health

log = logging.getLogger(__name__)


def drives_sorter(config: SorterConfig, *, live: bool) -> bool:
    """Only a camera's fruit is on the belt."""
    return config.wired and (live or config.rehearse)


@contextmanager
def open_sorter(
    config: SorterConfig, grades: Sequence[str], health: Health, run: int, *, live: bool
) -> Iterator[Sorter | None]:
    if not drives_sorter(config, live=live):
        if config.wired:
            log.warning("This source is no camera, so the sorter is off. See sorter.rehearse.")
        yield None
        return
    outputs: list[Output] = []
    with ExitStack() as held:
        if config.modbus_port:
            from edge.outputs.modbus import serving_modbus

            registers = Registers(config, health, run, rehearsal=not live)
            held.enter_context(serving_modbus(config, registers))
            outputs.append(registers)
        if config.pins:
            gpio = held.enter_context(open_pins(config.pins))
            outputs.append(held.enter_context(Ejectors(config, gpio, health)))
        yield Sorter(config, grades, outputs, health)
