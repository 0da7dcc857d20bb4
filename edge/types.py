"""The values that pass between stages."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from numpy.typing import NDArray

# OpenCV's stubs do not keep element types, so these names only tell the reader what to expect.
Picture = NDArray[Any]  # uint8: height, width, and BGR or BGRA
Floats = NDArray[Any]
Mask = NDArray[Any]
# Many fruit, as a column for each field. A measure that is lacking is NaN.
Table = Mapping[str, NDArray[Any]]

RECHECK = "recheck"
# What is measured of a fruit, with the words and the unit in which people read it.
SIZED_MEASURES = {
    "diameter_mm": ("diameter", "mm"),
    "blemish_mm2": ("blemished area", "mm²"),
    "decay_mm2": ("decayed area", "mm²"),
    "largest_blemish_mm2": ("largest blemish", "mm²"),
    "longest_blemish_mm": ("longest blemish", "mm"),
    "volume_cm3": ("volume", "cm³"),
    "weight_g": ("weight", "g"),
}
MEASURES = SIZED_MEASURES | {
    "blemish_share": ("blemished skin", "%"),
    "decay_share": ("decayed skin", "%"),
    "green_share": ("green skin", "%"),
    "yellow_share": ("yellow skin", "%"),
    "orange_share": ("orange skin", "%"),
    "red_share": ("red skin", "%"),
    "colour_index": ("colour index", ""),
    "length_over_width": ("length over width", ""),
    "seen_share": ("skin seen", "%"),
}
# Of the way from a fruit's middle to its rim. Further out the skin slopes away by over 64 degrees.
SEEN_REACH = 0.9

Box = tuple[float, float, float, float]  # x0, y0, x1, y1 in pixels
Route = Literal["direct", "gallery", "arbiter", "guess", "unsure"]
Origin = Literal["camera", "recording", "simulator"]
PictureFault = Literal["blurred", "smeared", "hazy", "dark", "overexposed"]
TraitKind = Literal["ripeness", "damage"]
Doubt = Literal[
    "variety_unsure",
    "unknown",
    "foreign",
    "grade_unsure",
    "ripeness_unsure",
    "damage_unsure",
    "size_unknown",
    "not_measured",
    "not_fruit",
    "no_colour",
    "poor_picture",
    "partly_seen",
    "too_little_seen",
    "doubled",
    "motion_unsure",
    "late",
    "camera_fault",
    "no_outlet",
]
# These say that the fruit was not looked at well or soon enough, and not that a model is unsure.
NOT_LOOKED_AT = {
    "late",
    "motion_unsure",
    "partly_seen",
    "too_little_seen",
    "doubled",
    "no_colour",
    "poor_picture",
    "camera_fault",
}


@dataclass(frozen=True)
class Frame:
    image_bgr: Picture
    # On the source's own clock: a file's timestamps, or the monotonic time of capture.
    time_s: float
    # Counts exposures, so that a gap shows how many frames were dropped.
    index: int
    # When it reached this process, on the monotonic clock.
    captured_s: float = field(default_factory=time.monotonic)
    # From 0, in the order of the sources. Users count from 1.
    camera: int = 0
    # As the camera gave it, before the crop and the colour gains.
    uncropped_bgr: Picture | None = None
    # A camera that waits for triggers had none, and was asked for this one.
    untriggered: bool = False

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.image_bgr.shape[1], self.image_bgr.shape[0]


@dataclass(frozen=True)
class BeltPosition:
    """How far the belt had run towards the sorter at one exposure, in lengths of the picture."""

    time_s: float
    captured_s: float
    travel: float
    speed: float  # a second
    acceleration: float
    # Counts the times that the belt's place was lost. Travel of another epoch means nothing here.
    epoch: int = 0

    def frame_time_s(self, monotonic_s: float) -> float:
        return self.time_s + monotonic_s - self.captured_s

    def travel_at(self, time_s: float) -> float:
        """A belt that slows down is taken to stop, and not to turn back."""
        elapsed_s = time_s - self.time_s
        if self.speed * self.acceleration < 0:
            elapsed_s = min(elapsed_s, -self.speed / self.acceleration)
        return self.travel + elapsed_s * (self.speed + self.acceleration * elapsed_s / 2)

    def reaches_s(self, travel: float) -> float:
        """When, on the frames' clock. Infinite if it stops short."""
        way = travel - self.travel
        if way <= 0:
            return self.time_s
        squared = self.speed**2 + 2 * self.acceleration * way
        if self.speed <= 0 or squared <= 0:
            return math.inf
        return self.time_s + 2 * way / (self.speed + math.sqrt(squared))


@dataclass(frozen=True)
class Place:
    """Where a fruit lies on the belt, in lengths of the picture."""

    lane: int
    # The belt's travel when the fruit's middle was at the picture's.
    travel: float
    diameter: float
    epoch: int = 0
    # From the belt's middle line, towards the higher lanes.
    across: float = 0


@dataclass(frozen=True)
class BeltMemory:
    """The fruit that one run has counted and that is still about, for the next not to count."""

    # Small copies of the run's first picture and of its last, and their full size.
    first_bgr: Picture
    last_bgr: Picture
    size_wh: Floats
    forward_xy: Floats
    travel_px: float
    # The rest have a row for each fruit.
    centres_xy: Floats
    whole_wh: Floats
    colours_bgr: Floats
    in_view: Mask
    places: Floats  # lane, travel, diameter, across
    outlets: Mask


@dataclass(frozen=True)
class Detections:
    boxes_xyxy: Floats
    scores: Floats
    # Somewhere else lies a thing that scores too little to count, and may do better next time.
    hint_of_more: bool = False

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: NDArray[Any]) -> Detections:
        return Detections(self.boxes_xyxy[chosen], self.scores[chosen])


@dataclass(frozen=True)
class Facing:
    """From where a view looks at its fruit."""

    # Turns the picture's right, down and towards the lens into directions that go with the fruit.
    rotation: Floats
    # How far a fruit has rolled is known within one camera's views only.
    rolled: bool


@dataclass(frozen=True)
class View:
    """One look at one fruit."""

    crop_bgr: Picture
    # The square of the picture that the crop shows. It may reach past the picture's edge.
    window_xyxy: Box
    box_xyxy: Box
    score: float
    camera: int = 0
    facing: Facing | None = None


@dataclass(frozen=True)
class Skin:
    """What one view shows of a fruit's skin. Areas lie on its curve, in the picture's pixels."""

    # The chance of a blemish at each place of the view's window.
    marks: Floats
    seen_px2: float
    blemish_px2: float
    decay_px2: float
    largest_px2: float
    longest_px: float
    colour_shares: Floats  # red, orange, yellow, green
    colour_index: float
    narrow_px: float
    wide_px: float
    # A row for each blemished cell: the way that it faces (3), its area, and its decayed area.
    spots: Floats


@dataclass(frozen=True)
class Evidence:
    """What the models saw in one view, before any calibration."""

    view: View
    has_colour: bool
    # By model and by output, from those models that have been asked.
    outputs: Mapping[str, Mapping[str, Floats]]
    fault: PictureFault | None = None
    skin: Skin | None = None


@dataclass(frozen=True)
class Declared:
    """What a lot's fruit is said to be."""

    variety: str
    # None: a taught or trained variety whose name does not say.
    kind: str | None


@dataclass(frozen=True)
class LotTerms:
    """What a lot asks of a fruit's variety and grade. No other doubt of variety matters."""

    declared: Declared | None = None
    # The varieties and kinds that its recipe sorts by.
    sorted_by: frozenset[str] = frozenset()
    # Added to the log-odds of the worst grade against the best, and in part to those between.
    strictness: float = 0
    min_grade_confidence: float | None = None

    @property
    def variety(self) -> str | None:
        return self.declared.variety if self.declared else None


UNDECLARED = LotTerms()


@dataclass(frozen=True)
class Reading:
    """A fruit's ripeness, or its damage."""

    label: str
    rank: int
    confidence: float
    sure: bool


@dataclass(frozen=True)
class Decision:
    """One fruit's result. `view` and `heat` belong to the view that set its grade."""

    view: View
    heat: Floats  # a coarse map of the view's window; 1 is full scale
    views: int
    variety: str
    kind: str
    confidence: float
    gap: float
    route: Route
    grade: str
    grade_confidence: float
    traits: Mapping[TraitKind, Reading]
    attention: float
    attention_peak_xy: tuple[float, float]
    # The bundle's grade that it is sorted as: for damaged fruit, the worst.
    counted_as: str
    damaged: bool
    worst: bool
    outlet: str
    doubts: tuple[Doubt, ...]
    # To grade it again: each view's chance of each of the bundle's grades, and their taught names.
    grade_chances: Floats
    grade_names: tuple[str, ...] | None = None
    lessons: str | None = None
    measures: Mapping[str, float] = field(default_factory=dict)
    cull: str | None = None
    size: str | None = None
    packed_class: str | None = None
    # The encoder's count when it was at the first picture's middle, and the cup that it lies in.
    count: int | None = None
    cup: int | None = None

    @property
    def diameter_mm(self) -> float | None:
        return self.measures.get("diameter_mm")

    def as_json(self) -> dict[str, Any]:
        traits: dict[str, Any] = {}
        for kind in get_args(TraitKind):
            reading = self.traits.get(kind)
            traits[kind] = reading.label if reading else None
            traits[f"{kind}_confidence"] = round(reading.confidence, 4) if reading else None
        return {
            "box": [round(side, 1) for side in self.view.box_xyxy],
            "score": round(self.view.score, 4),
            "kind": self.kind,
            "variety": self.variety,
            "confidence": round(self.confidence, 4),
            "gap": round(self.gap, 4),
            "route": self.route,
            "grade": self.grade,
            "grade_confidence": round(self.grade_confidence, 4),
            **traits,
            "attention": round(self.attention, 4),
            "attention_peak": [round(place, 1) for place in self.attention_peak_xy],
            "counted_as": self.counted_as,
            **{name: self.measures.get(name) for name in MEASURES},
            "size": self.size,
            "class": self.packed_class,
            "outlet": self.outlet,
            "cull": self.cull,
            "doubts": list(self.doubts),
            "lessons": self.lessons,
            "views": self.views,
            "camera": self.view.camera + 1,
            "count": self.count,
            "cup": self.cup,
        }


@dataclass(frozen=True)
class Shown:
    """A fruit where it is now, with its result so far."""

    box_xyxy: Box
    decision: Decision | None
    final: bool = True
