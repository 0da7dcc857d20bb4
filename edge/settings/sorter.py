"""The settings that describe the sorter and its wiring."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Annotated

from pydantic import Field, model_validator

from edge.settings.documents import Count, Labels, Number, Port, Printable, Section, Share
from edge.types import RECHECK

Pin = Annotated[Count, Field(ge=1, le=40)]
Register = Annotated[Count, Field(ge=0, le=65535)]


class EncoderConfig(Section):
    mm_a_count: Number | None = Field(default=None, ge=0.01, le=2000)
    lowest: Register = 0
    highest: Register = 65535
    pin: Pin | None = None
    reverse_pin: Pin | None = None
    counts_a_cup: Count | None = Field(default=None, ge=1)
    cup_shift_mm: Number = 0
    picture_lag_ms: Number = Field(default=0, ge=-200, le=200)
    max_slip: Share = Field(default=0.05, ge=0.01)

    @property
    def span(self) -> int:
        return self.highest - self.lowest + 1

    def wrapped(self, count: float) -> int:
        """A count that has run on for ever, as the PLC has it."""
        return (math.floor(count) - self.lowest) % self.span + self.lowest

    @model_validator(mode="after")
    def _can_count(self) -> EncoderConfig:
        if self.span < 8:
            raise ValueError("highest has to be at least 7 over lowest")
        if self.counts_a_cup and self.span % self.counts_a_cup:
            raise ValueError(
                "the counts from lowest to highest have to make a whole number of cups"
            )
        if (self.pin or self.counts_a_cup) and not self.mm_a_count:
            raise ValueError("give mm_a_count, the belt's travel for one count")
        if self.reverse_pin and not self.pin:
            raise ValueError("a reverse_pin needs a pin for the pulses")
        return self


class Gate(Section):
    outlets: Labels = Field(min_length=1)
    distance_mm: Number = Field(gt=0, le=60_000)
    lane: Count | None = Field(default=None, ge=1)
    pin: Pin | None = None
    lead_ms: Number = Field(default=0, ge=0, le=500)
    pulse_ms: Number = Field(default=40, gt=0, le=5000)


class SorterConfig(Section):
    rehearse: bool = False
    modbus_host: str = Field(default="127.0.0.1", min_length=1)
    modbus_port: Port | None = None
    outlets: dict[Printable, Register] = Field(default={"good": 1, "medium": 2, "bad": 3})
    view_mm: Number | None = Field(default=None, gt=0, le=60_000)
    gates: tuple[Gate, ...] = ()
    through: Labels = ("good",)
    ready_pin: Pin | None = None
    encoder: EncoderConfig = EncoderConfig()

    @property
    def pins(self) -> list[int]:
        """The outputs."""
        return [pin for pin in (self.ready_pin, *(gate.pin for gate in self.gates)) if pin]

    @property
    def input_pins(self) -> list[int]:
        return [pin for pin in (self.encoder.pin, self.encoder.reverse_pin) if pin]

    @property
    def wired(self) -> bool:
        return bool(self.modbus_port or self.pins)

    def gates_of(self, lane: int) -> list[Gate]:
        """The nearest first."""
        gates = (gate for gate in self.gates if gate.lane in (None, lane))
        return sorted(gates, key=lambda gate: gate.distance_mm)

    def gate_for(self, outlet: str, lane: int) -> Gate | None:
        return next((gate for gate in self.gates_of(lane) if outlet in gate.outlets), None)

    def cannot_reach(self, outlet: str, lanes: Iterable[int]) -> str | None:
        """Why fruit for this outlet would end up in another."""
        if self.modbus_port and outlet != RECHECK and outlet not in self.outlets:
            return "which has no number in sorter.outlets"
        if any(gate.pin for gate in self.gates) and outlet not in self.through:
            for lane in lanes:
                if not (gate := self.gate_for(outlet, lane)) or not gate.pin:
                    return f"which has no ejector in lane {lane}, and is not in sorter.through"
        return None

    @model_validator(mode="after")
    def _can_sort(self) -> SorterConfig:
        if self.gates and not self.view_mm:
            raise ValueError("gates need view_mm, the length of belt that the picture shows")
        if self.encoder.mm_a_count and not self.view_mm:
            raise ValueError("an encoder needs view_mm, the length of belt that the picture shows")
        if self.encoder.mm_a_count and not (self.modbus_port or self.encoder.pin):
            raise ValueError("an encoder needs its pin, or a modbus_port for the PLC's counts")
        if len(set(pins := self.pins + self.input_pins)) < len(pins):
            raise ValueError("a pin is used twice")
        if any(gate.pin for gate in self.gates) and not self.ready_pin:
            raise ValueError("ejectors need a ready_pin, since an idle one passes all fruit")
        if RECHECK in self.through and len(self.through) > 1:
            raise ValueError(f"through would mix {RECHECK} with sorted fruit")
        if any((name == RECHECK) != (number == 0) for name, number in self.outlets.items()):
            raise ValueError(f"number 0 is the outlet {RECHECK}'s, and no other's")
        if len(set(self.outlets.values())) < len(self.outlets):
            raise ValueError("two outlets have one number, so their fruit would be mixed")
        return self
