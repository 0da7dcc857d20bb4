"""The kinds of fruit, their varieties and their near relatives, by the names that people type."""

from __future__ import annotations

import re
import unicodedata
from functools import cache, lru_cache
from pathlib import Path

from edge.settings.documents import Section, read_yaml


class _Names(Section):
    also: tuple[str, ...] = ()
    varieties: tuple[str, ...] = ()


class _Table(Section):
    kinds: dict[str, _Names]
    near_relatives: tuple[tuple[str, ...], ...]


@cache
def _table() -> _Table:
    return read_yaml(Path(__file__).with_name("kinds.yaml"), _Table)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


def _spellings(name: str) -> set[str]:
    """A name's spellings, in the singular and the plural."""
    one = _words(name).removesuffix("s")
    return {one, f"{one}s", f"{one}es", re.sub("y$", "ies", one)}


@cache
def _index() -> dict[str, tuple[str, str]]:
    """For each spelling, the usual one and its kind."""
    index: dict[str, tuple[str, str]] = {}
    for kind, names in _table().kinds.items():
        usual = {name: plain_variety(kind) for name in (kind, *names.also)}
        for name, variety in (usual | {name: name for name in names.varieties}).items():
            index |= dict.fromkeys(_spellings(name), (variety, kind))
    return index


def all_kinds() -> tuple[str, ...]:
    return tuple(_table().kinds)


def plain_variety(kind: str) -> str:
    """What a fruit is called when only its kind is known: Apple, Passion-Fruit."""
    return kind.title().replace(" ", "-")


def same_name(first: str, second: str) -> bool:
    """Whether two names are the same but for capitals, spaces and hyphens."""
    return (_words(first) or first) == (_words(second) or second)


def usual_spelling(name: str) -> str | None:
    return _index()[words][0] if (words := _words(name)) in _index() else None


@lru_cache(maxsize=4096)
def kind_of(name: str) -> str | None:
    """The one kind that a name speaks of, as 'Valencia Late' and 'Sweet oranges' do."""
    longest_first = "|".join(sorted(_index(), key=len, reverse=True))
    kinds = {_index()[found][1] for found in re.findall(rf"\b({longest_first})\b", _words(name))}
    return kinds.pop() if len(kinds) == 1 else None


@cache
def near_relatives(kind: str) -> frozenset[str]:
    """The kinds that are hard to tell from this one, and itself."""
    groups = (group for group in _table().near_relatives if kind in group)
    return frozenset({kind}.union(*groups))
