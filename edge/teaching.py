"""Adds varieties to the gallery, and keeps a running grader up with them."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from edge.errors import BundleError, EdgeError, InputError
from edge.files import sha256
from edge.pictures import as_jpeg, pictures_in, read_bgr
from edge.pipeline import Grader
from edge.simulator.sprites import shrunk
from edge.store.gallery import TaughtPhotos, plain_name
from edge.types import Floats, Picture
from edge.vision.detection import areas
from edge.vision.views import cut_view, whole_view

log = logging.getLogger(__name__)

POLL_S = 0.5
STORED_SIDE_PX = 1024
ADVISED_PHOTOS = 5


def photos_at(paths: Sequence[Path]) -> Iterator[Picture]:
    files = (file for path in paths for file in (pictures_in(path) if path.is_dir() else [path]))
    return map(read_bgr, files)


def teach(grader: Grader, name: str, photos_bgr: Iterable[Picture]) -> tuple[str, int]:
    """Returns the variety's name and its count of photos. One bad photo, and none is added."""
    taught = TaughtPhotos(grader.state)
    if not grader.judge.varieties.references:
        raise BundleError(f"{grader.bundle.folder} has no gallery. Run edge-train calibrate first.")
    name = plain_name(name, [*taught.varieties(), *grader.bundle.manifest.varieties])
    if not (jpegs := [as_jpeg(shrunk(photo, STORED_SIDE_PX)) for photo in photos_bgr]):
        raise InputError(f"Give about {ADVISED_PHOTOS} photos of {name}, or a folder of them.")
    taught.add(name, jpegs)
    count = len(_learn(grader, taught)[name])
    if count < ADVISED_PHOTOS:
        log.warning("%d photos are advised, of different fruit and sides.", ADVISED_PHOTOS)
    return name, count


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


def _learn(grader: Grader, taught: TaughtPhotos) -> dict[str, Floats]:
    varieties, manifest = grader.judge.varieties, grader.bundle.manifest
    if not (known := varieties.references):
        if taught.varieties():
            raise BundleError(
                f"{grader.bundle.folder} has no gallery, so it would misname what was taught in "
                f"{taught.folder}. Run edge-train calibrate, and export it again."
            )
        return {}
    involved = (manifest.detector.name, *varieties.gallery_models)
    encoder = " ".join(model.onnx.sha256 for model in manifest.models if model.name in involved)
    embeddings = taught.embeddings(
        sha256(encoder.encode())[:16], lambda photo: reference_embeddings(grader, photo)
    )
    varieties.references = known.untaught().adding(framings(embeddings))
    return embeddings


@contextmanager
def as_taught(grader: Grader) -> Iterator[Grader]:
    """The grader, knowing what has been taught, and what is taught while it runs."""
    taught, closed = TaughtPhotos(grader.state), threading.Event()

    def follow(learnt: object) -> None:
        while not closed.wait(POLL_S):
            try:
                if (stamp := taught.stamp()) != learnt:
                    learnt = stamp
                    log.info("Taught varieties: %s.", ", ".join(_learn(grader, taught)) or "none")
            except (EdgeError, OSError) as error:
                log.error("The gallery's latest change has not been learnt: %s", error)

    follower = threading.Thread(target=follow, args=(taught.stamp(),), name="gallery", daemon=True)
    _learn(grader, taught)
    follower.start()
    try:
        yield grader
    finally:
        closed.set()
        follower.join()
