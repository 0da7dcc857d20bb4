"""What a bundle says about itself, in its manifest.json."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field, model_validator

from edge.documents import Section, Share
from edge.types import TraitKind

FORMAT = 1

Target = Literal["cpu", "cuda", "jetson"]
Library = Literal["tensorrt", "tensorrt_rtx"]
Precision = Literal["int8", "fp16", "fp32"]
Profile = Literal["plain", "paper", "line"]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class File(Section):
    name: str = Field(pattern=r"^\w[\w.+-]*$")
    sha256: str


class Parity(Section):
    """How many of its source's decisions a converted model repeats."""

    agreement: Share
    cases: int


class Engine(Section):
    """What runs in place of a model's ONNX file: a TensorRT plan, or an INT8 graph for a CPU."""

    file: File
    precision: Precision
    # A digest of all that it was made from. While that stays the same, so does the engine.
    recipe: str
    # None: it could not run where it was built.
    parity: Parity | None = None
    # Why the precision is higher than was asked.
    notes: tuple[str, ...] = ()


class Model(Section):
    name: str = Field(pattern=r"^\w[\w.+-]*$")
    backbone: str
    # Classifiers take squares of one size. The detector has none: it takes any.
    side_px: int | None = Field(default=None, gt=0)
    # Billions of multiply-adds for one square.
    gmacs: float = 0
    onnx: File
    # What the source gave for the known pictures.
    known: File
    engine: Engine | None = None


class Trait(Section):
    kind: TraitKind
    labels: tuple[str, ...] = Field(min_length=2)  # of damage, the sound one first
    varieties: tuple[str, ...] = ()  # none: every variety
    model: Model


class Gallery(Section):
    """The bundle's own varieties, as the named models embed their reference photos."""

    models: tuple[str, ...] = Field(min_length=1)
    references: File


class EngineBuild(Section):
    """An engine loads only with the library, version and kind of GPU that built it."""

    library: Library
    version: str
    gpu: str | None

    def __str__(self) -> str:
        return f"{self.library} {self.version}" + (f" on {self.gpu}" if self.gpu else "")


class MemberCalibration(Section):
    temperature: Positive = 1
    prior: Positive = 1


class Stage(Section):
    member: str
    # From this gap up, no further member is asked.
    exit_gap: Share = 0


class HeadCalibration(Section):
    temperature: Positive = 1
    min_confidence: Share = 0.8


class GalleryCalibration(Section):
    # Cosine similarities. Below the floor a thing is unknown.
    floor: float = Field(default=0.5, ge=-1, le=1)
    # How far the nearest variety has to lead the next.
    min_lead: float = Field(default=0.1, ge=0, le=2)


class Calibration(Section):
    profile: Profile = "plain"
    members: dict[str, MemberCalibration] = Field(default_factory=dict)
    # Empty: every member sees every fruit.
    cascade: tuple[Stage, ...] = ()
    min_confidence: Share = 0.6
    min_gap: Share = 0.2
    # For the grade model and each trait's, by name.
    heads: dict[str, HeadCalibration] = Field(default_factory=dict)
    gallery: GalleryCalibration = GalleryCalibration()


class Manifest(Section):
    format: Literal[1] = 1
    target: Target = "cpu"
    # As asked. A model that fails the parity gate runs at a higher one.
    precision: Precision = "fp32"
    varieties: tuple[str, ...] = Field(min_length=2)
    grades: tuple[str, ...] = Field(min_length=2)  # best first
    detector: Model
    members: tuple[Model, ...] = Field(min_length=1)
    grader: Model
    traits: tuple[Trait, ...] = ()
    encoder: Model | None = None
    gallery: Gallery | None = None
    calibration: Calibration = Calibration()
    # Pictures of the user's own line, for INT8 and for the parity gate.
    samples: File | None = None
    engines: EngineBuild | None = None
    credit: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _names_agree(self) -> Manifest:
        named = {stage.member for stage in self.calibration.cascade}
        named |= set(self.gallery.models if self.gallery else ())
        if missing := named - {model.name for model in self.models}:
            raise ValueError(f"it refers to models that it lacks: {', '.join(sorted(missing))}")
        return self

    @property
    def models(self) -> tuple[Model, ...]:
        further = (*(trait.model for trait in self.traits), self.encoder)
        return (self.detector, *self.members, self.grader, *filter(None, further))

    @property
    def files(self) -> tuple[File, ...]:
        listed = [self.samples, self.gallery.references if self.gallery else None]
        for model in self.models:
            listed += [model.onnx, model.known, model.engine.file if model.engine else None]
        return tuple(filter(None, listed))

    def with_each_model(self, changed: Callable[[Model], Model], **changes: object) -> Manifest:
        models = {
            "detector": changed(self.detector),
            "members": tuple(map(changed, self.members)),
            "grader": changed(self.grader),
            "traits": tuple(t.model_copy(update={"model": changed(t.model)}) for t in self.traits),
            "encoder": self.encoder and changed(self.encoder),
        }
        return self.model_copy(update=models | changes)
