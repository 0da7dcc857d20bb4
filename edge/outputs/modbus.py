"""Serves the registers over Modbus TCP."""

from __future__ import annotations

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from edge.errors import SorterError
from edge.outputs.registers import ACKNOWLEDGE, AFTER_WRITTEN, REGISTERS, Registers
from edge.settings.sorter import SorterConfig

ANY_UNIT = 0


@contextmanager
def serving_modbus(config: SorterConfig, registers: Registers) -> Iterator[None]:
    async def access(
        _code: int, _start: int, address: int, _count: int, held: list[int], written: Any
    ) -> None:
        for offset, value in enumerate(written or ()):
            registers.write(address + offset, value, len(server.active_connections))
        if not ACKNOWLEDGE <= address < AFTER_WRITTEN or not written:
            held[:REGISTERS] = registers.read()

    async def listen() -> ModbusTcpServer:
        layout = [
            SimData(
                first, count=end - first, datatype=DataType.REGISTERS, readonly=first != ACKNOWLEDGE
            )
            for first, end in pairwise((0, ACKNOWLEDGE, AFTER_WRITTEN, REGISTERS))
        ]
        server = ModbusTcpServer(
            SimDevice(ANY_UNIT, layout, action=access),
            address=(config.modbus_host, config.modbus_port or 0),
        )
        if not await server.listen():
            raise SorterError(
                f"Cannot serve Modbus at {config.modbus_host}:{config.modbus_port}. Check that "
                "the address is this machine's, and that the port is free and above 1023."
            )
        return server

    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="modbus", daemon=True)
    thread.start()
    try:
        server = asyncio.run_coroutine_threadsafe(listen(), loop).result()
        try:
            yield
            registers.wait_until_taken()
        finally:
            asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
