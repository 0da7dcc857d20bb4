"""What a bundle says about itself, in its manifest.json."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from edge.config import Section, Share

FORMAT = 1

Target = Literal["cpu", "cuda", "jetson"]
Library = Literal["tensorrt", "tensorrt_rtx"]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class File(Section):
    name: str = Field(pattern=r"^\w[\w.+-]*$")
    sha256: str


class Model(Section):
    name: str
    backbone: str
    # Classifiers take squares of one size. The detector has none: it takes any.
    side_px: int | None = Field(default=None, gt=0)
    onnx: File
    engine: File | None = None


class EngineBuild(Section):
    """An engine loads only with the library, version and kind of GPU that built it."""

    library: Library
    version: str
    gpu: str | None
    precision: Literal["fp16"] = "fp16"


class MemberCalibration(Section):
    temperature: Positive = 1
    prior: Positive = 1


class Calibration(Section):
    members: dict[str, MemberCalibration] = Field(default_factory=dict)
    grade_temperature: Positive = 1
    min_confidence: Share = 0.6
    min_gap: Share = 0.2
    min_grade_confidence: Share = 0.8


class Manifest(Section):
    format: Literal[1] = 1
    target: Target = "cpu"
    varieties: tuple[str, ...] = Field(min_length=2)
    grades: tuple[str, ...] = Field(min_length=2)  # best first
    detector: Model
    members: tuple[Model, ...] = Field(min_length=1)
    grader: Model
    calibration: Calibration = Calibration()
    engines: EngineBuild | None = None
    credit: tuple[str, ...] = ()

    @property
    def models(self) -> tuple[Model, ...]:
        return (self.detector, *self.members, self.grader)
