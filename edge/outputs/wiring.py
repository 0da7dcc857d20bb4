"""Opens those of the sorter's outputs that are configured."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from edge.outputs.gpio import Ejectors, count_pulses, open_pins
from edge.outputs.registers import Counter, Registers
from edge.outputs.sorter import Output, Sorter
from edge.settings.sorter import SorterConfig
from edge.system.health import Health

log = logging.getLogger(__name__)


def drives_sorter(config: SorterConfig, *, live: bool) -> bool:
    """Only a camera's fruit is on the belt."""
    return config.wired and (live or config.rehearse)


@contextmanager
def open_sorter(
    config: SorterConfig,
    grades: Sequence[str],
    health: Health,
    run: int,
    *,
    live: bool,
    encoder: Counter | None = None,
    simulated_count: Callable[[], int] | None = None,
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

            registers = Registers(
                config,
                health,
                run,
                rehearsal=not live,
                encoder=encoder,
                simulated_count=simulated_count,
            )
            held.enter_context(serving_modbus(config, registers))
            outputs.append(registers)
        if not (config.pins or config.input_pins):
            yield Sorter(config, grades, outputs, health)
            return
        gpio = held.enter_context(open_pins(config.pins))
        if encoder and config.encoder.pin:
            count_pulses(gpio, config.encoder, encoder.note_pulse)
        ejectors = held.enter_context(Ejectors(config, gpio, health))
        yield Sorter(config, grades, [*outputs, ejectors], health, ejectors.pulse)
