"""One split of a data set, whatever its layout, checked before any training starts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from edge.errors import InputError
from edge.media.pictures import pictures_in
from edge.settings.documents import read_yaml
from edge.system.terminal import progress
from edge.types import RECHECK
from export.training.boxes import is_boxed_set, read_boxed_set
from export.training.catalogue import CATALOGUE_FILE, Catalogue, Heading
from export.training.folders import BACKGROUNDS_FOLDER, read_class_folders
from export.training.items import Item, Pool, Split, cutout, evenly_weighted, photo

# Folder names whose order needs no telling, from best to worst.
USUAL_ORDER = ("good", "fresh", "sound", "healthy", "medium", "damaged", "bad", "rotten", "reject")
MAX_NAMED_FAULTS = 20


@dataclass(frozen=True)
class Data:
    root: Path
    split: Split
    layout: Literal["catalogue", "classes", "yolo"]
    # Class folders serve as either, by what is trained on them.
    varieties: tuple[str, ...] = ()
    grades: tuple[str, ...] = ()
    credit: tuple[str, ...] = ()
    photos: Pool = field(default_factory=Pool)
    cutouts: Pool = field(default_factory=Pool)
    boxed: Pool = field(default_factory=Pool)
    singles: Pool = field(default_factory=Pool)
    things: Pool = field(default_factory=Pool)
    backgrounds: Pool = field(default_factory=Pool)

    def graded(self, order: Sequence[str]) -> tuple[str, ...]:
        """The grades from best to worst. A wrong guess would pass bad fruit, so none is made."""
        if RECHECK in self.grades:
            raise InputError(
                f"'{RECHECK}' is the outlet for unsure fruit. Rename it in {self.root}."
            )
        if order and sorted(order) != sorted(self.grades):
            raise InputError(
                f"--order names {', '.join(order)}, but {self.root} has {', '.join(self.grades)}."
            )
        if order or self.layout == "catalogue":
            return tuple(order) or self.grades
        if any(name.lower() not in USUAL_ORDER for name in self.grades):
            raise InputError(
                f"Which of {', '.join(self.grades)} is best? Give them from best to worst with "
                "--order FIRST,SECOND,..."
            )
        return tuple(sorted(self.grades, key=lambda name: USUAL_ORDER.index(name.lower())))


def open_data(root: Path, split: Split, credit: Sequence[str] = ()) -> Data:
    if not root.is_dir():
        raise InputError(f"There is no folder {root}. Check the path.")
    if (root / CATALOGUE_FILE).exists():
        data = _from_catalogue(root, split, credit)
    elif is_boxed_set(root):
        boxed = Pool(evenly_weighted(read_boxed_set(root)[split]))
        data = Data(root, split, "yolo", credit=tuple(credit), boxed=boxed)
    else:
        items = read_class_folders(root)
        classes = _varieties(items["train"])
        data = Data(
            root,
            split,
            "classes",
            classes,
            classes,
            tuple(credit),
            photos=Pool(evenly_weighted(items[split])),
            backgrounds=Pool(evenly_weighted(map(Item, pictures_in(root / BACKGROUNDS_FOLDER)))),
        )
    if not (data.photos or data.cutouts or data.boxed):
        raise InputError(f"{root} has no {split} pictures. A class needs at least three fruit.")
    _refuse_unreadable(data)
    return data


def _from_catalogue(root: Path, split: Split, credit: Sequence[str]) -> Data:
    catalogue = read_yaml(root / CATALOGUE_FILE, Catalogue)
    pools = {heading: catalogue.pool(heading, root, split) for heading in get_args(Heading)}
    varieties = _varieties(pools["photos"].items + pools["cutouts"].items)
    credit = (*catalogue.credit, *credit)
    return Data(root, split, "catalogue", varieties, catalogue.grades, credit, **pools)


def _varieties(items: Iterable[Item]) -> tuple[str, ...]:
    return tuple(sorted({name for item in items for name in item.varieties}))


def _refuse_unreadable(data: Data) -> None:
    wholes = (data.photos, data.boxed, data.singles, data.backgrounds)
    reads = [(photo, item.path) for pool in wholes for item in pool.items]
    reads += [(cutout, item.path) for pool in (data.cutouts, data.things) for item in pool.items]
    faults = []
    for read, path in progress(reads, f"Reading {data.split}"):
        try:
            read(path)
        except InputError as error:
            faults.append(str(error))
    if faults:
        named = "\n  ".join(faults[:MAX_NAMED_FAULTS])
        raise InputError(
            f"Mend or remove the files that cannot be used ({len(faults)}):\n  {named}"
        )
