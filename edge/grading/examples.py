"""The fruit in photos and videos, cut out as the line cuts it, to teach grades from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from edge.grading.grader import Grader
from edge.inspection.views import cut_view, whole_view
from edge.media.boxes import areas
from edge.media.pictures import pictures_in
from edge.runtime.runner import side_by_side
from edge.types import Picture

# Larger than today's models take, for a later bundle's.
STORED_SIDE_PX = 320
# Beside the main fruit of a photo, a much smaller one is in the background.
MIN_AREA_SHARE = 0.4


def files_at(paths: Sequence[Path]) -> list[Path]:
    return [file for path in paths for file in (pictures_in(path) if path.is_dir() else [path])]


def fruit_in_photos(grader: Grader, photos_bgr: Iterable[Picture]) -> Iterator[Picture]:
    """A photo in which no fruit is found is taken as one fruit."""

    def crops(photo_bgr: Picture) -> list[Picture]:
        views = [evidence[0].view for evidence in grader.examine_photo(photo_bgr)]
        if not (views := [view for view in views if view.score]):
            return [whole_view(photo_bgr, STORED_SIDE_PX).crop_bgr]
        boxes = np.array([view.box_xyxy for view in views])
        large = boxes[areas(boxes) >= MIN_AREA_SHARE * areas(boxes).max()]
        return [cut_view(photo_bgr, box, 1, STORED_SIDE_PX).crop_bgr for box in large]

    return (crop for some in side_by_side(crops, photos_bgr) for crop in some)
