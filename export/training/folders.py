"""Data sets with a folder for each class, and the names that people give to splits."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar, get_args

from edge.errors import InputError
from edge.media.pictures import is_litter, pictures_in
from export.training.items import Item, Split

Group = TypeVar("Group")

BACKGROUNDS_FOLDER = "_backgrounds"
SPLIT_NAMES: dict[str, Split] = {
    "train": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
}
HELD_OUT_SHARE = 0.15


def split_groups(groups: Sequence[Group]) -> dict[Split, list[Group]]:
    """Holds some out for val and as many for test, by a hash, so that the choice is stable."""
    shuffled = sorted(groups, key=lambda group: zlib.crc32(str(group).encode(errors="replace")))
    held = max(1, round(len(groups) * HELD_OUT_SHARE)) if len(groups) >= 3 else 0
    return {
        "val": shuffled[:held],
        "test": shuffled[held : 2 * held],
        "train": shuffled[2 * held :],
    }


def read_class_folders(root: Path) -> dict[Split, list[Item]]:
    """`SPLIT/CLASS/...`, or `CLASS/...`, where a subfolder holds the views of one fruit."""
    folders = _subfolders(root)
    given = {SPLIT_NAMES[f.name.lower()]: f for f in folders if f.name.lower() in SPLIT_NAMES}
    if given and "train" not in given:
        raise InputError(f"{root} has a {next(iter(given))} folder but no train folder.")
    classes = _subfolders(given.get("train", root))
    if len(classes) < 2:
        found = f"only '{classes[0].name}'" if classes else "no folders"
        raise InputError(
            f"{given.get('train', root)} holds {found}. Give it a folder of photos for each of "
            "at least two classes."
        )
    _refuse_mismatches(classes, [f for s in given.values() for f in _subfolders(s)] or classes)
    items: dict[Split, list[Item]] = {split: [] for split in get_args(Split)}
    for folder in classes:
        paths = {split: list(pictures_in(home / folder.name)) for split, home in given.items()}
        if "val" not in given:
            spared = _split_by_fruit(folder)
            paths = spared | {"test": paths.get("test", spared["test"])}
            paths["train"] += spared["test"] if "test" in given else []
        for split, chosen in paths.items():
            items[split] += [Item(path, (folder.name,), (folder.name,)) for path in chosen]
    return items


def _subfolders(folder: Path) -> list[Path]:
    """Hidden folders, `__MACOSX` and the backgrounds are no classes."""
    return sorted(
        p for p in folder.iterdir() if p.is_dir() and not (p.name[0] == "_" or is_litter(p.name))
    )


def _refuse_mismatches(trained: list[Path], everywhere: list[Path]) -> None:
    names = {folder.name for folder in trained}
    faults = [f"{f} holds no pictures" for f in trained if not any(pictures_in(f))]
    faults += [
        f"{f} has no folder of that name in train" for f in everywhere if f.name not in names
    ]
    if faults:
        raise InputError(f"{'; '.join(faults)}. Fill, rename or remove each such folder.")


def _split_by_fruit(folder: Path) -> dict[Split, list[Path]]:
    views: dict[str, list[Path]] = {}
    for path in pictures_in(folder):
        views.setdefault(path.relative_to(folder).parts[0], []).append(path)
    return {
        split: [path for fruit in sorted(chosen) for path in views[fruit]]
        for split, chosen in split_groups(list(views)).items()
    }
