"""Settings. config.yaml documents each one; a test keeps the two in step."""

from __future__ import annotations

from bisect import bisect
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from edge.settings.cameras import (
    MAX_CAMERAS,
    CameraConfig,
    CameraNumber,
    ColourGain,
    Direction,
    MountedCamera,
)
from edge.settings.documents import (
    Count,
    Labels,
    Number,
    Port,
    Section,
    Share,
    read_yaml,
    validated,
)
from edge.settings.sorter import SorterConfig

MAX_DETECTOR_SIDE_PX = 1280
# The bundles that go by a name and not a folder.
STANDARD_NAME, STARTER_NAME = Path("standard"), Path("starter")


def _in_full(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError(f"there is no home folder {path.parts[0]}") from None


def _one_or_several(given: object) -> object:
    if isinstance(given, list | tuple) and not 1 <= len(given) <= MAX_CAMERAS:
        raise ValueError(f"give from 1 to {MAX_CAMERAS} cameras")
    return given[0] if isinstance(given, list | tuple) and len(given) == 1 else given


OneSource = Annotated[str, Field(min_length=1)]
Sources = Annotated[OneSource | tuple[OneSource, ...] | None, BeforeValidator(_one_or_several)]
DetectorSide = Annotated[Count, Field(ge=64, le=MAX_DETECTOR_SIDE_PX, multiple_of=32)]
SimulatedScene = Literal["fruit", "ball", "card", "nothing"]
UserPath = Annotated[Path, AfterValidator(_in_full)]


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
    lane_edges: tuple[Share, ...] = ()
    rollers: bool = False
    skip_frames: bool = True

    def lane_at(self, across: float) -> int:
        """Takes a share of the picture's breadth."""
        equal = [edge / self.lanes for edge in range(1, self.lanes)]
        return bisect(self.lane_edges or equal, across) + 1

    @model_validator(mode="after")
    def _edges_part_the_lanes(self) -> BeltConfig:
        edges = list(self.lane_edges)
        if edges and (len(edges) != self.lanes - 1 or edges != sorted(set(edges))):
            raise ValueError("lane_edges have to rise, and be one fewer than the lanes")
        return self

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
    rolling: Number = Field(default=1, ge=0, le=5)
    cups: bool = False
    doubled_cups: Share = 0
    cameras: CameraNumber = 1
    camera_offset: Number = Field(default=0, ge=0, le=2)
    camera_mirrored: bool = False
    one_sided: bool = False
    tint: tuple[ColourGain, ColourGain, ColourGain] = (1, 1, 1)
    shows: SimulatedScene = "fruit"


class Config(Section):
    source: Sources = None
    bundle: UserPath | None = None
    weights: UserPath | None = None
    state: UserPath | None = None
    recipe: str = Field(default="by-grade", min_length=1)
    variety: str | None = None
    cpu: Literal["auto", "onnxruntime"] = "auto"
    threads: Count = Field(default=0, ge=0, le=256)
    cuda_graphs: bool = True
    camera: CameraConfig = CameraConfig()
    cameras: dict[CameraNumber, MountedCamera] = Field(default_factory=dict)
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

    @property
    def sources(self) -> tuple[str, ...]:
        """One for each camera."""
        if isinstance(self.source, tuple):
            return self.source
        return ("sim",) * self.simulator.cameras if self.source in (None, "sim") else (self.source,)

    @property
    def mounted(self) -> list[MountedCamera]:
        """Each camera, with all of its settings."""
        shared = dict(self.camera)
        own = (self.cameras.get(number + 1, MountedCamera()) for number in range(len(self.sources)))
        return [MountedCamera(**shared | camera.model_dump()) for camera in own]

    @model_validator(mode="after")
    def _cameras_fit_the_belt(self) -> Config:
        first, *_ = cameras = self.mounted
        if first.offset or first.shift or first.mirrored or first.direction != "auto":
            raise ValueError("the others are placed by camera 1, and its way is belt.direction")
        last_mm = max(camera.offset for camera in cameras) * (self.sorter.view_mm or 0)
        if any(gate.distance_mm <= last_mm for gate in self.sorter.gates):
            raise ValueError(f"a gate lies before the last camera, which is {last_mm:.0f} mm on")
        return self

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
