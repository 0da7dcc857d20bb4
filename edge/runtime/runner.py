"""The contract that every back end keeps."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from edge.errors import BundleError
from edge.settings.config import MAX_DETECTOR_SIDE_PX
from edge.types import Floats, Picture

Item = TypeVar("Item")
Result = TypeVar("Result")

INPUT = "pictures_bgr"
# Two models side by side get more from the cores than one on all of them.
CALLERS = 2
MAX_BATCH = 16
# An engine reserves memory for its largest batch: too much, at 16 of EfficientNet-B7's pictures.
MAX_BATCH_PIXELS = MAX_BATCH * 224**2


def usual_threads(callers: int = 1) -> int:
    return max(1, min(4, (os.cpu_count() or 1) // callers))


@dataclass(frozen=True)
class InputShapes:
    least: tuple[int, ...]
    usual: tuple[int, ...]
    most: tuple[int, ...]

    @classmethod
    def of(cls, side_px: int | None) -> InputShapes:
        if side_px is None:
            most = MAX_DETECTOR_SIDE_PX + 64  # with a border
            return cls((1, 32, 32, 3), (1, 256, 448, 3), (1, most, most, 3))
        picture = (side_px, side_px, 3)
        most = min(MAX_BATCH, max(2, MAX_BATCH_PIXELS // side_px**2))
        return cls((1, *picture), (min(3, most), *picture), (most, *picture))


class Runner(ABC):
    """One model. uint8 pictures go in; float32 arrays come out, a row for each picture."""

    def __init__(self, name: str, shapes: InputShapes, device: str = "CPU") -> None:
        self.name, self.shapes, self.device = name, shapes, device

    def run(self, pictures_bgr: Picture) -> dict[str, Floats]:
        """Takes any number of pictures. The caller owns the arrays that come back."""
        most = self.shapes.most[0]
        starts = range(0, len(pictures_bgr), most)
        parts = [self._run_batch(pictures_bgr[start : start + most]) for start in starts]
        outputs = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        if not all(np.isfinite(output).all() for output in outputs.values()):
            raise BundleError(
                f"The model '{self.name}' gave values that are not numbers. Export the bundle "
                "again, at a higher --precision."
            )
        return outputs

    @abstractmethod
    def _run_batch(self, pictures_bgr: Picture) -> dict[str, Floats]: ...


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The results in order. Unlike Executor.map it keeps few ahead, since one may be a photo."""
    with ThreadPoolExecutor(CALLERS) as callers:
        begun: deque[Future[Result]] = deque()
        for item in items:
            begun.append(callers.submit(work, item))
            if len(begun) > CALLERS:
                yield begun.popleft().result()
        yield from (future.result() for future in begun)
