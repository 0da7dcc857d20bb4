"""Names a fruit by the reference photos that it is most like."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.files import packed, unpacked
from edge.types import Floats

# A lesson reaches further by this share of how far its own photos lie apart.
REACH_A_SPREAD = 0.6
# For a single photo, and the most that is granted: a muddled lesson must not claim everything.
USUAL_SPREAD, WIDEST_SPREAD = 0.4, 0.7


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12))


def joined(embeddings: Iterable[Floats]) -> Floats:
    """Several models' embeddings as one, each with an equal say."""
    return np.concatenate([unit(embedding) for embedding in embeddings], axis=-1)


def _spread(photos: Floats) -> float:
    """How far each of these directions lies from the mean of the others."""
    if len(photos) == 1:
        return USUAL_SPREAD
    apart = np.linalg.norm(unit(photos.sum(axis=0) - photos) - photos, axis=1)
    return min(WIDEST_SPREAD, float(apart.mean()))


@dataclass(frozen=True)
class Match:
    variety: str
    similarity: float
    # Over the nearest other variety.
    lead: float
    taught: bool
    # Its distance, as a share of the variety's reach. Over 1, it is out of reach.
    stretch: float = 0


@dataclass(frozen=True)
class References:
    """The mean direction of each group of reference photos. A variety may have several groups."""

    # What all fruit has in common. Taken away, it leaves what tells one from another.
    centre: Floats
    varieties: tuple[str, ...]
    directions: Floats
    # Those that came with the bundle stand first.
    bundled: int
    # Of the taught groups.
    spreads: tuple[float, ...] = ()

    @classmethod
    def none(cls, centre: Floats) -> References:
        return cls(centre, (), np.zeros((0, len(centre))), 0)

    @classmethod
    def of(cls, groups: Sequence[tuple[str, Floats]]) -> References:
        centre = np.mean([embeddings.mean(axis=0) for _, embeddings in groups], axis=0)
        return replace(cls.none(centre).adding(groups), bundled=len(groups), spreads=())

    def adding(self, groups: Sequence[tuple[str, Floats]]) -> References:
        photos = [unit(embeddings - self.centre) for _, embeddings in groups]
        return replace(
            self,
            varieties=(*self.varieties, *(name for name, _ in groups)),
            directions=np.vstack([self.directions, *(unit(some.mean(axis=0)) for some in photos)]),
            spreads=(*self.spreads, *map(_spread, photos)),
        )

    def direction_of(self, embeddings: Floats) -> Floats:
        return unit(unit(embeddings - self.centre).mean(axis=0))

    def untaught(self) -> References:
        own = slice(self.bundled)
        return References(self.centre, self.varieties[own], self.directions[own], self.bundled)

    @property
    def taught(self) -> tuple[str, ...]:
        return self.varieties[self.bundled :]

    def match(self, embeddings: Floats, reach: float | None = None) -> Match:
        """Takes a row for each view of one fruit. Groups that reach it come before the others."""
        similarities = (unit(embeddings - self.centre) @ self.directions.T).mean(axis=0)
        stretches = np.zeros(len(similarities))
        if reach:
            distances = np.sqrt(np.maximum(0, 2 - 2 * similarities[self.bundled :]))
            stretches[self.bundled :] = distances / (
                reach + REACH_A_SPREAD * np.array(self.spreads)
            )
        nearest, *further = np.lexsort((-similarities, stretches > 1)).tolist()
        variety, best = self.varieties[nearest], float(similarities[nearest])
        rival = max((similarities[i] for i in further if self.varieties[i] != variety), default=-1)
        lead, taught = max(0, best - float(rival)), nearest >= self.bundled
        return Match(variety, best, lead, taught, float(stretches[nearest]))

    def as_file(self) -> bytes:
        vectors = {"centre": self.centre, "directions": self.directions}
        return packed({k: v.astype("f4") for k, v in vectors.items()} | {"names": self.varieties})

    @classmethod
    def from_file(cls, content: bytes) -> References:
        stored = unpacked(content)
        names = tuple(stored["names"].tolist())
        return cls(stored["centre"], names, stored["directions"], len(names))
