"""Adds varieties to the gallery, and keeps a running grader up with them."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from edge.errors import BundleError, InputError
from edge.files import sha256
from edge.grading.grader import Grader
from edge.inspection.views import cut_view, whole_view
from edge.media.boxes import areas
from edge.media.pictures import as_jpeg, pictures_in, read_bgr
from edge.simulator.sprites import shrunk
from edge.store.gallery import TaughtPhotos, plain_name
from edge.system.polling import polling
from edge.types import Floats, Picture

log = logging.getLogger(__name__)

POLL_S = 0.5
STORED_SIDE_PX = 1024
ADVISED_PHOTOS = 5


def photos_at(paths: Sequence[Path]) -> Iterator[Picture]:
    files = (file for path in paths for file in (pictures_in(path) if path.is_dir() else [path]))
    return map(read_bgr, files)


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


class Lessons:
    """The only writer of a grader's gallery, which it keeps up with the taught photos."""

    def __init__(self, grader: Grader, state: Path) -> None:
        self._grader, self.photos = grader, TaughtPhotos(state)
        self._learning, self._learnt = threading.Lock(), self.photos.stamp()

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
                sha256(encoder.encode())[:16], partial(reference_embeddings, self._grader)
            )
            varieties.references = known.untaught().adding(framings(embeddings))
        return embeddings

    def learn_any_change(self) -> None:
        if (stamp := self.photos.stamp()) != self._learnt:
            self._learnt = stamp
            log.info("Taught varieties: %s.", ", ".join(self.learn()) or "none")


@contextmanager
def open_lessons(grader: Grader, state: Path) -> Iterator[Lessons]:
    """Meanwhile the grader knows what has been taught, and learns what is taught anew."""
    lessons = Lessons(grader, state)
    lessons.learn()
    with polling("learning the gallery", POLL_S, lessons.learn_any_change):
        yield lessons
