"""Settings. config.yaml documents each one; a test keeps the two in step."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from edge.settings.documents import (
    Count,
    Labels,
    Number,
    Printable,
    Section,
    Share,
    read_yaml,
    validated,
)
from edge.types import RECHECK

MAX_DETECTOR_SIDE_PX = 1280
# The bundles that go by a name and not a folder.
STANDARD_NAME, STARTER_NAME = Path("standard"), Path("starter")


def _in_full(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError(f"there is no home folder {path.parts[0]}") from None


DetectorSide = Annotated[Count, Field(ge=64, le=MAX_DETECTOR_SIDE_PX, multiple_of=32)]
UserPath = Annotated[Path, AfterValidator(_in_full)]
Direction = Literal["right", "left", "down", "up"]
Port = Annotated[Count, Field(ge=1, le=65535)]
Pin = Annotated[Count, Field(ge=1, le=40)]
DIRECTIONS_XY = {"right": (1, 0), "left": (-1, 0), "down": (0, 1), "up": (0, -1)}


class CameraConfig(Section):
    width: Count = Field(default=1280, ge=64, le=8192)
    height: Count = Field(default=720, ge=64, le=8192)
    fps: Number = Field(default=30, gt=0, le=1000)
    timeout_s: Number = Field(default=5, gt=0, le=600)
    frozen_s: Number = Field(default=1.5, gt=0, le=3600)
    exposure_ms: Number | None = Field(default=None, ge=0.1, le=1000)
    white_balance_k: Count | None = Field(default=None, ge=2000, le=10_000)
    crop: tuple[Share, Share, Share, Share] = (0, 0, 1, 1)

    @model_validator(mode="after")
    def _crop_leaves_a_picture(self) -> CameraConfig:
        left, top, right, bottom = self.crop
        if min(right - left, bottom - top) < 0.05:
            raise ValueError("crop is [left, top, right, bottom], at least 0.05 apart each way")
        return self


class DetectorConfig(Section):
    side_px: DetectorSide = 448
    min_score: Share = Field(default=0.12, gt=0)
    min_belief: Share = 0.55
    photo_sides_px: tuple[DetectorSide, ...] = Field(default=(160, 384, 768), min_length=1)
    photo_min_score: Share = Field(default=0.25, gt=0)
    photo_min_belief: Share = 0.68
    photo_belief_spread: Share = 0.17


class BeltConfig(Section):
    direction: Literal["auto", Direction] = "auto"
    max_step_diameters: Number = Field(default=1.2, gt=0, le=3)
    views: Count = Field(default=3, ge=1, le=16)
    variety_views: Count = Field(default=1, ge=1, le=16)
    view_span: Share = Field(default=0.6, gt=0)
    deadline_s: Number = Field(default=2, gt=0, le=600)
    lanes: Count = Field(default=1, ge=1, le=64)
    skip_frames: bool = True

    @property
    def view_spacing(self) -> float:
        return self.view_span / max(1, self.views - 1)


class DecisionConfig(Section):
    min_confidence: Share | None = None
    min_gap: Share | None = None
    min_grade_confidence: Share | None = None
    lone_view_confidence: Share = 0.9
    heat_threshold: Share = 0.3


class SizeConfig(Section):
    long_varieties: tuple[str, ...] = (
        *("Avocado", "Kiwi", "Lemon", "Lime", "Mango", "Pear", "Plum-Tomato", "Roma"),
    )
    flat_varieties: tuple[str, ...] = (
        *("Granny-Smith", "Grapefruit", "Mandarin", "Peach", "Royal-Gala", "Tomato"),
    )


class ArbiterConfig(Section):
    # No user and no query: the key has its own ways in, which keep it out of logs.
    base_url: str | None = Field(default=None, pattern=r"^https?://[^\s/@?#]+(/[^\s?#]*)?$")
    model: str = Field(default="qwen3.7-plus", min_length=1)
    descriptions: UserPath | None = None
    timeout_s: Number = Field(default=10, gt=0, le=600)
    concurrency: Count = Field(default=4, ge=1, le=64)
    daily_calls: Count = Field(default=2000, ge=0, le=10**9)
    reuse_verdicts: bool = True
    waiting_cases: Count = Field(default=1000, ge=0, le=100_000)


class WriterConfig(Section):
    model: UserPath | None = None
    deadline_s: Number = Field(default=90, gt=0, le=3600)


class RecordsConfig(Section):
    pictures_mb: Number = Field(default=1000, ge=0, le=10**6)


class ConsoleConfig(Section):
    enabled: bool = True
    host: str = Field(default="127.0.0.1", min_length=1)
    port: Port = 8642
    names: Labels = ()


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
    outlets: dict[Printable, Annotated[Count, Field(ge=0, le=65535)]] = Field(
        default={"good": 1, "medium": 2, "bad": 3}
    )
    view_mm: Number | None = Field(default=None, gt=0, le=60_000)
    gates: tuple[Gate, ...] = ()
    through: Labels = ("good",)
    ready_pin: Pin | None = None

    @property
    def pins(self) -> list[int]:
        return [pin for pin in (self.ready_pin, *(gate.pin for gate in self.gates)) if pin]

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
        if len(set(self.pins)) < len(self.pins):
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


class MqttConfig(Section):
    host: str | None = Field(default=None, pattern=r"^[\w.:-]+$")
    port: Port = 8883
    tls: bool = True
    ca_file: UserPath | None = None
    cert_file: UserPath | None = None
    key_file: UserPath | None = None
    username: str | None = None
    station: str | None = Field(default=None, pattern=r"^[\w.-]{1,64}$")
    topic: str = Field(default="edge-grade", pattern=r"^[\w.-]+(/[\w.-]+)*$")

    @model_validator(mode="after")
    def _has_a_name(self) -> MqttConfig:
        if self.host and not self.station:
            raise ValueError("give this line a station name that no other line on the broker has")
        return self


class SimulatorConfig(Section):
    fruit: Count = Field(default=100, ge=0, le=1_000_000)
    seed: Count = Field(default=0, ge=0)
    photos: UserPath | None = None
    variety: str | None = None
    grade: str | None = None
    lanes: Count = Field(default=3, ge=1, le=8)
    direction: Direction = "right"
    step_diameters: Number = Field(default=0.3, ge=0.02, le=5)
    spacing_diameters: Number = Field(default=2.5, ge=1, le=100)
    irregular: bool = True
    stops: bool = True
    run_on: Number = Field(default=0, ge=0, le=100)


class Config(Section):
    source: str | None = Field(default=None, min_length=1)
    bundle: UserPath | None = None
    weights: UserPath | None = None
    state: UserPath | None = None
    recipe: str = Field(default="by-grade", min_length=1)
    variety: str | None = None
    cpu: Literal["auto", "onnxruntime"] = "auto"
    threads: Count = Field(default=0, ge=0, le=256)
    camera: CameraConfig = CameraConfig()
    detector: DetectorConfig = DetectorConfig()
    belt: BeltConfig = BeltConfig()
    decision: DecisionConfig = DecisionConfig()
    size: SizeConfig = SizeConfig()
    arbiter: ArbiterConfig = ArbiterConfig()
    writer: WriterConfig = WriterConfig()
    records: RecordsConfig = RecordsConfig()
    console: ConsoleConfig = ConsoleConfig()
    sorter: SorterConfig = SorterConfig()
    mqtt: MqttConfig = MqttConfig()
    simulator: SimulatorConfig = SimulatorConfig()

    @model_validator(mode="after")
    def _gates_fit_the_belt(self) -> Config:
        if self.sorter.gates and self.belt.direction == "auto":
            raise ValueError("sorter.gates need belt.direction, the way to the sorter")
        if any((gate.lane or 1) > self.belt.lanes for gate in self.sorter.gates):
            raise ValueError(f"a gate's lane is beyond belt.lanes, which is {self.belt.lanes}")
        return self


def for_real_fruit(config: Config) -> Config:
    """The settings for a command that is not about drawn fruit, whatever their source is."""
    return config.model_copy(update={"bundle": config.bundle or STANDARD_NAME})


def load_config(path: Path | None, **overrides: object) -> Config:
    """The file's settings, under those options of the command line that were given."""
    settings = (read_yaml(path, Config) if path else Config()).model_dump()
    for name, value in overrides.items():
        if isinstance(value, dict):
            settings[name] |= {key: given for key, given in value.items() if given is not None}
        elif value is not None:
            settings[name] = value
    return validated(Config, settings, "The command line")
