"""What a PLC has to do, to rehearse with: read a result, act on it, acknowledge it.

edge-grade run --config examples/rehearsal.yaml  (or examples/two-cameras.yaml)
python examples/plc.py [HOST [PORT]]
"""

import sys
import time
from collections import namedtuple
from collections.abc import Iterator

from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

Block = namedtuple(
    "Block",
    "status heartbeat run waiting sequence lane grade diameter size outlet to_gate_ms to_gate_mm "
    "age_ms lot written14 written15 written16 at_count cup count_at_gate simulated_count",
)
READY, VALID, OVERRUN, REHEARSAL, PAST_GATE, COUNTED = (1 << bit for bit in range(6))
ACKNOWLEDGE, CLEAR_OVERRUN, COUNT = 14, 15, 16
SCAN_S, HEARTBEAT_TIMEOUT_S, RECONNECT_S = 0.005, 1.5, 5


def scans(client: ModbusTcpClient) -> Iterator[Block]:
    """Each result once. It is acknowledged after the caller has acted on it."""
    while True:
        block = Block(*client.read_holding_registers(0, count=len(Block._fields)).registers)
        if block.status & REHEARSAL:
            # On a real line, this is the PLC's own encoder count, written at every scan.
            client.write_register(COUNT, block.simulated_count)
        yield block
        if block.status & VALID:
            client.write_register(ACKNOWLEDGE, block.sequence)
        else:
            time.sleep(SCAN_S)


def scans_across_restarts(client: ModbusTcpClient) -> Iterator[Block]:
    """The grader drops its connections for a moment whenever its set-up is changed."""
    heard_s = time.monotonic()
    while True:
        try:
            for block in scans(client):
                heard_s = time.monotonic()
                yield block
        except (ModbusException, OSError):
            if time.monotonic() - heard_s > RECONNECT_S:
                raise
            client.close()
            yield Block(*[0] * len(Block._fields))
            time.sleep(0.5)


def main(host: str = "127.0.0.1", port: str = "5020") -> None:
    heartbeat, beat_s, feeding = None, time.monotonic(), None
    with ModbusTcpClient(host, port=int(port)) as client:
        for block in scans_across_restarts(client):
            if block.heartbeat != heartbeat:
                heartbeat, beat_s = block.heartbeat, time.monotonic()
            healthy = bool(block.status & READY) and time.monotonic() - beat_s < HEARTBEAT_TIMEOUT_S
            if healthy != feeding:
                feeding = healthy
                print("Feed on" if feeding else "Feed OFF: the grader is not ready", flush=True)
            if block.status & OVERRUN:
                print("OVERRUN: results were lost. Clear the belt.", flush=True)
                client.write_register(CLEAR_OVERRUN, 1)
            if block.status & VALID:
                when = "too late" if block.status & PAST_GATE else f"in {block.to_gate_ms} ms"
                what = f"{block.sequence}: lane {block.lane} to outlet {block.outlet}"
                what = what if block.to_gate_ms == 0xFFFF else f"{what} {when}"
                # These are what a shift register needs.
                counted = f", cup {block.cup}, at count {block.count_at_gate}"
                print(what + counted * bool(block.status & COUNTED), flush=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (ModbusException, OSError) as error:
        sys.exit(f"Feed OFF: no contact with the grader. {error}")
