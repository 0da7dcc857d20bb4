"""A real Modbus client, by the example's own handshake."""

import threading
from contextlib import contextmanager, suppress

from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

from examples import plc
from tests.conftest import until


@contextmanager
def polling_plc(port):
    """Yields the results that it has taken so far."""
    taken, closed = [], threading.Event()

    def poll():
        until(lambda: closed.is_set() or client.connect())
        with suppress(ModbusException, OSError):
            for block in plc.scans(client):
                if closed.is_set():
                    return
                taken.extend([block] if block.status & plc.VALID else [])

    client, thread = (
        ModbusTcpClient("127.0.0.1", port=port, retries=0),
        threading.Thread(target=poll),
    )
    thread.start()
    try:
        yield taken
    finally:
        closed.set()
        thread.join()
        client.close()
