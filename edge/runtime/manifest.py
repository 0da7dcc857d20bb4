"""What a bundle says about itself, in its manifest.json."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, model_validator

from edge.settings.documents import Section, Share
from edge.types import TraitKind

FORMAT = 2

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

    model_config = ConfigDict(serialize_by_alias=True)

    file: File
    precision: Precision
    # A digest of all that it was made from. While that stays the same, so does the engine.
    build_key: str = Field(alias="recipe")
    # None: it could not run where it was built.
    parity: Parity | None = None
    # Why the precision is higher than was asked.
    notes: tuple[str, ...] = ()
    # A lower precision failed to build, and the next export tries it again.
    stopgap: bool = False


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
    # It was made to bear 8-bit products, so a CPU uses them.
    integer_products: bool = False


class Head(Section):
    """One of a model's outputs. Any number of heads may share a model, which then runs once."""

    model: str
    output: str


class Heads(Section):
    """Each list has one head for each model that has a say."""

    variety: tuple[Head, ...]
    fruit: tuple[Head, ...]
    gallery: tuple[Head, ...] = ()
    # A second opinion beside the grade model's: the logit of being decayed.
    decay: Head | None = None

    @property
    def models(self) -> set[str]:
        heads = (*self.variety, *self.fruit, *self.gallery, self.decay)
        return {head.model for head in heads if head}


class Kind(Section):
    # Its plain name, such as Apple, is one of them.
    varieties: tuple[str, ...] = Field(min_length=1)
    # The grade model knows such skin. On any other it takes the texture for defects.
    smooth: bool = False
    # The detector scores it low, however clearly it shows.
    faint: bool = False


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
    # How far from a lesson of identical photos a fruit may lie and take its name. None: any way.
    reach: Positive | None = None


class Calibration(Section):
    profile: Profile = "plain"
    members: dict[str, MemberCalibration] = Field(default_factory=dict)
    # Empty: every member sees every fruit.
    cascade: tuple[Stage, ...] = ()
    min_confidence: Share = 0.6
    min_gap: Share = 0.2
    # Whether further views go to the members while they are unsure.
    second_looks: bool = True
    # With kinds: a variety is named from this probability up.
    min_variety_confidence: Share = 0.9
    # With kinds: from this probability of a kind and its near relatives, a doubt is only a guess.
    min_guess_confidence: Share | None = None
    # Fruit is foreign if another kind, or a near relative, is so many times likelier.
    foreign_odds: Positive = 1
    relative_odds: Positive = 100
    # Beside a decay head: taken off the grade model's lower logits, on skin that is not smooth.
    rough_lenience: float = 4.5
    # For the grade model and each trait's, by name.
    heads: dict[str, HeadCalibration] = Field(default_factory=dict)
    gallery: GalleryCalibration = GalleryCalibration()


class Manifest(Section):
    format: Literal[2] = 2
    target: Target = "cpu"
    # As asked. A model that fails the parity gate runs at a higher one.
    precision: Precision = "fp32"
    varieties: tuple[str, ...] = Field(min_length=2)
    kinds: dict[str, Kind] = Field(default_factory=dict)
    grades: tuple[str, ...] = Field(min_length=2)  # best first
    detector: Model
    members: tuple[Model, ...] = Field(min_length=1)
    grader: Model
    skin: Model | None = None
    traits: tuple[Trait, ...] = ()
    encoder: Model | None = None
    gallery: Gallery | None = None
    # None: each member's outputs, and the gallery's models' embeddings, by their usual names.
    heads: Heads | None = None
    calibration: Calibration = Calibration()
    # Pictures of the user's own line, for INT8 and for the parity gate.
    samples: File | None = None
    engines: EngineBuild | None = None
    credit: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _names_agree(self) -> Manifest:
        named = {stage.member for stage in self.calibration.cascade}
        named |= self.all_heads.models
        if missing := named - {model.name for model in self.models}:
            raise ValueError(f"it refers to models that it lacks: {', '.join(sorted(missing))}")
        return self

    @property
    def all_heads(self) -> Heads:
        members = [member.name for member in self.members]
        embedders = self.gallery.models if self.gallery else ()
        return self.heads or Heads(
            variety=tuple(Head(model=name, output="logits") for name in members),
            fruit=tuple(Head(model=name, output="fruit_logit") for name in members),
            gallery=tuple(Head(model=name, output="embedding") for name in embedders),
        )

    @property
    def models(self) -> tuple[Model, ...]:
        further = (self.skin, *(trait.model for trait in self.traits), self.encoder)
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
            "skin": self.skin and changed(self.skin),
            "traits": tuple(t.model_copy(update={"model": changed(t.model)}) for t in self.traits),
            "encoder": self.encoder and changed(self.encoder),
        }
        return self.model_copy(update=models | changes)
