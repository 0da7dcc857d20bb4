"""Adds varieties to the gallery, and keeps a running grader up with them."""

from __future__ import annotations

import logging
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from edge.errors import BundleError, InputError
from edge.files import sha256
from edge.grading.grader import Grader
from edge.inspection.views import cut_view, whole_view
from edge.media.boxes import areas
from edge.media.pictures import as_jpeg
from edge.simulator.sprites import shrunk
from edge.store.gallery import TaughtPhotos, plain_name
from edge.store.lessons import LessonBook
from edge.types import Floats, Picture

log = logging.getLogger(__name__)

STORED_SIDE_PX = 1024
ADVISED_PHOTOS = 5


def reference_embeddings(grader: Grader, photo_bgr: Picture) -> Floats:
    """Two rows: the photo whole, and its main fruit as the line would cut it out."""
    side_px, found = grader.inspector.side_px, grader.detector.in_photo(photo_bgr)
    views = [whole_view(photo_bgr, side_px)] * 2
    if len(found):
        main = (found.scores**2 * np.sqrt(areas(found.boxes_xyxy))).argmax()
        views[1] = cut_view(photo_bgr, found.boxes_xyxy[main], 1, side_px)
    varieties = grader.judge.varieties
    return varieties.embeddings(grader.inspector.inspect(views, varieties.gallery_models))


def framings(embeddings: Mapping[str, Floats]) -> list[tuple[str, Floats]]:
    """Whole photos and cut-out fruit look too unlike to share one mean."""
    return [(name, framed) for name, rows in embeddings.items() for framed in rows.swapaxes(0, 1)]


class VarietyTeacher:
    """The only writer of a grader's gallery, which it keeps up with the taught photos."""

    def __init__(self, grader: Grader, state: Path, *, simulated: bool = False) -> None:
        self._grader, self.photos, self._book = grader, TaughtPhotos(state), LessonBook(state)
        self._learning, self._simulated = threading.Lock(), simulated

    def teach(self, name: str, photos_bgr: Iterable[Picture]) -> tuple[str, int]:
        """Returns the variety's name and its count of photos. One bad photo, and none is added."""
        if not self._grader.judge.varieties.references:
            raise BundleError("The bundle has no gallery. Run edge-train calibrate first.")
        name = plain_name(name, [*self.photos.varieties(), *self._grader.manifest.varieties])
        # One lesson at a time, since a large photo takes much memory to decode.
        with self._learning:
            if not (jpegs := [as_jpeg(shrunk(photo, STORED_SIDE_PX)) for photo in photos_bgr]):
                raise InputError(
                    f"Give about {ADVISED_PHOTOS} photos of {name}, or a folder of them."
                )
            self.photos.add(name, jpegs)
        if (count := len(self.learn()[name])) < ADVISED_PHOTOS:
            log.warning("%d photos are advised, of different fruit and sides.", ADVISED_PHOTOS)
        return name, count

    def learn(self) -> dict[str, Floats]:
        """Returns each taught variety's embeddings."""
        varieties, manifest = self._grader.judge.varieties, self._grader.manifest
        if not (known := varieties.references):
            if self.photos.varieties():
                raise BundleError(
                    "The bundle has no gallery, so it would misname what was taught in "
                    f"{self.photos.folder}. Run edge-train calibrate, and export it again."
                )
            return {}
        involved = (manifest.detector.name, *varieties.gallery_models)
        encoder = " ".join(model.onnx.sha256 for model in manifest.models if model.name in involved)
        with self._learning:
            embeddings = self.photos.embeddings(
                sha256(encoder.encode())[:16],
                partial(reference_embeddings, self._grader),
                self._corrected(),
            )
            varieties.references = known.untaught().adding(framings(embeddings))
        return embeddings

    def _corrected(self) -> dict[str, list[Path]]:
        """Fruit whose variety was corrected, once there are enough to teach that variety."""
        photos = defaultdict[str, list[Path]](list)
        for lesson in self._book.all():
            counts = lesson.standing == "in force" and (self._simulated or not lesson.simulated)
            photos[lesson.variety] += (
                self._book.photos_of(lesson) if counts and lesson.renames else []
            )
        return {name: some for name, some in photos.items() if len(some) >= ADVISED_PHOTOS}
