"""The steps of a training run, which the commands string together."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from edge.errors import InputError
from edge.runtime.manifest import Calibration, HeadCalibration, Profile, Target
from edge.settings.config import Config, for_real_fruit
from export.checkpoints import Design, checkpoints_in, save_checkpoint
from export.exporting import Order, export
from export.summary import print_summary
from export.training import calibration, detector, outcome, skin
from export.training.classifier_samples import VAL_CROPS, fixed_samples
from export.training.classifiers import Lessons, Trainer
from export.training.datasets import Data, open_data
from export.training.hardware import on_first_process, rank
from export.training.items import Split
from export.training.loop import Schedule
from export.training.settings import Effort, name_and_side

log = logging.getLogger(__name__)

DETECTOR_STEPS, SKIN_STEPS, FULL_STEPS, PAPER_STEPS = 10200, 7000, 2000, 300
# A head with a heat map keeps every crop's whole feature map in memory.
MEMBER_CROPS, HEAD_CROPS = 3000, 1500

_opened = cache(open_data)


@dataclass(frozen=True)
class Run:
    folder: Path
    effort: Effort
    credit: Sequence[str] = ()

    def check(
        self, varieties: Path, grades: Path, order: Sequence[str], boxes: Path | None
    ) -> None:
        """Reads every data set, so that a fault in the last is named before any training."""
        for root in (varieties, grades):
            self._classes(root, "train")
            self._classes(root, "val")
        self._classes(grades, "train").graded(order)
        if boxes:
            self._data(boxes, "train")

    def train_detector(self, root: Path, variant: str, *, compiled: bool = False) -> None:
        data, schedule = self._data(root, "train"), self._schedule(DETECTOR_STEPS)
        detector.train_detector(data, variant, schedule, self.folder, compiled=compiled)

    def train_skin(self, root: Path) -> None:
        data, schedule = self._data(root, "train"), self._schedule(SKIN_STEPS)
        skin.train_skin(data, schedule, self.folder, pretrained=self.effort.pretrained)

    def train_varieties(
        self, root: Path, backbones: Sequence[str], teacher: Path | None = None
    ) -> None:
        train, mode = self._classes(root, "train"), self.effort.mode
        if len(train.varieties) < 2:
            raise InputError(f"{root} names {len(train.varieties)} varieties; two are needed.")
        if teacher and mode != "full":
            raise InputError("--teacher needs --mode full.")
        described = {"labels": train.varieties, "credit": train.credit}
        # Fine-tuning makes the mean of a transformer's patches as telling as its class token.
        designs = [
            _design("variety", b, class_token=mode != "full", **described) for b in backbones
        ]
        crops = self.effort.crops or MEMBER_CROPS
        lessons = self._lessons(teacher, train, crops) if teacher else None
        if mode == "paper":
            self._trainer(train, PAPER_STEPS).jointly(designs, self._classes(root, "val"), crops)
        for design in designs:
            if mode == "quick":
                self._trainer(train).quick(design, self._classes(root, "val"), crops)
            elif mode == "full":
                self._trainer(train).whole(design, lessons)

    def train_head(
        self,
        role: str | None,
        root: Path,
        backbone: str,
        order: Sequence[str],
        varieties: Sequence[str] = (),
    ) -> None:
        train = self._classes(root, "train")
        if role == "grade" and varieties:
            raise InputError("One grade model judges every variety, so it takes no --for.")
        # No stage of ripeness is the worst.
        labels = train.grades if role == "ripeness" and not order else train.graded(order)
        design = _design(role, backbone, labels=labels, varieties=varieties, credit=train.credit)
        if self.effort.mode == "full":
            self._trainer(train).whole(design)
        else:
            crops = self.effort.crops or HEAD_CROPS
            self._trainer(train).quick(design, self._classes(root, "val"), crops)

    def add_encoder(self, backbone: str) -> None:
        design = _design("encoder", backbone, class_token=True)
        network = design.network(pretrained=self.effort.pretrained)
        on_first_process(partial(save_checkpoint, self.folder, design, network))

    def calibrate(
        self, roots: Sequence[Path], profile: Profile, budget: float, crops: int | None = None
    ) -> Calibration:
        """Each data set calibrates the models that have its labels."""
        aim = calibration.Aim(
            profile, budget, crops or min(self.effort.crops or VAL_CROPS, VAL_CROPS)
        )
        members = checkpoints_in(self.folder, "variety")
        fitted, heads = Calibration(), dict[str, HeadCalibration]()
        for root in roots:
            train, val = self._classes(root, "train"), self._classes(root, "val")
            suited = [
                head
                for head in checkpoints_in(self.folder, "grade", "ripeness", "damage")
                if set(head.design.labels) == set(train.grades)
            ]
            for head in suited:
                heads |= calibration.calibrate_head(self.folder, head, val, aim).heads
            if members and members[0].design.labels == train.varieties:
                fitted = calibration.calibrate_varieties(self.folder, train, val, aim)
            elif not suited:
                raise InputError(
                    f"No model in {self.folder} has the labels of {root}: "
                    + ", ".join(train.grades)
                )
        return fitted.model_copy(update={"heads": heads})

    def print_scores(self, *roots: Path, role: str | None = None) -> None:
        """Of the models that have these data sets' labels, or only of those in one role."""
        for root in roots if rank() == 0 else ():
            val, crops = self._classes(root, "val"), min(self.effort.crops or VAL_CROPS, VAL_CROPS)
            train = self._classes(root, "train")
            suited = [
                checkpoint
                for checkpoint in checkpoints_in(self.folder)
                if role in (None, checkpoint.design.role)
                and set(checkpoint.design.labels or [None]) in ({*train.grades}, {*train.varieties})
            ]
            outcome.print_scores(self.folder, suited, val, crops)

    def _lessons(self, teacher: Path, train: Data, crops: int) -> Lessons:
        members = checkpoints_in(teacher, "variety")
        if not members or members[0].design.labels != train.varieties:
            raise InputError(f"{teacher} has no variety models with the labels of {train.root}.")
        largest = max((member.design for member in members), key=lambda d: d.side_px or 0)
        samples = fixed_samples(train, largest, crops, self.effort.seed)
        opinions = calibration.ensemble_opinions(teacher, samples)
        of_fruit = [index for index, sample in enumerate(samples) if sample.labels]
        return [samples[index] for index in of_fruit], opinions[of_fruit]

    def _data(self, root: Path, split: Split) -> Data:
        return _opened(root, split, tuple(self.credit))

    def _classes(self, root: Path, split: Split) -> Data:
        if (data := self._data(root, split)).layout == "yolo":
            raise InputError(f"{root} has boxes and no classes. Give a folder for each class.")
        return data

    def _schedule(self, usual_steps: int) -> Schedule:
        return Schedule(self.effort.steps or usual_steps, self.effort.batch, self.effort.seed)

    def _trainer(self, train: Data, usual_steps: int = FULL_STEPS) -> Trainer:
        schedule = self._schedule(usual_steps)
        return Trainer(self.folder, train, schedule, pretrained=self.effort.pretrained)


def export_run(run: Path, target: Target, base: Path | None, config: Config) -> Path:
    out = run / "bundle"
    if rank() == 0:
        print_summary(out, export(Order(target, out, source=run, base=base), config))
        outcome.print_speed(out, for_real_fruit(config))
    return out


def _design(role: str | None, backbone: str, **details: object) -> Design:
    name, side_px = name_and_side(backbone)
    return Design.model_validate({"role": role, "backbone": name, "side_px": side_px, **details})
