"""Aravis itself, with its fake camera, which lives in this process and uses no network."""

from contextlib import closing
from itertools import islice

import numpy as np
import pytest

from edge.camera import genicam
from edge.camera.sources import open_source
from edge.errors import CameraError
from edge.settings.cameras import CameraConfig

pytest.importorskip("gi")
FAKE = "fake:Fake_1"


def frames(count, **settings):
    config = CameraConfig(**{"width": 320, "height": 240, "fps": 100} | settings)
    with closing(open_source(FAKE, config).frames) as filmed:
        return list(islice(filmed, count))


@pytest.mark.parametrize("pixel_format", [None, "BayerBG8", "RGB8"])
def test_frames_come_in_colour_on_the_cameras_clock(pixel_format):
    filmed = frames(8, pixel_format=pixel_format, exposure_ms=2, gain_db=1)

    assert {frame.image_bgr.shape for frame in filmed} == {(240, 320, 3)}
    assert np.ptp(filmed[-1].image_bgr, axis=2).max() > 0
    assert (np.diff([frame.time_s for frame in filmed]) > 0).all()


def test_a_software_trigger_gives_frames():
    assert len(frames(3, trigger="Software")) == 3


@pytest.mark.parametrize("pattern", ["RG", "BG", "GR", "GB"])
def test_each_bayer_pattern_keeps_red_red(pattern):
    cell = pattern + {"RG": "GB", "BG": "GR", "GR": "BG", "GB": "RG"}[pattern]
    levels = np.reshape([{"R": 200, "G": 100, "B": 20}[colour] for colour in cell], (2, 2))
    raw = np.tile(levels, (4, 4)).astype(np.uint8).tobytes()

    assert genicam.bgr_of(raw, 8, 8, f"Bayer{pattern}8")[4, 4].tolist() == [20, 100, 200]


def test_lost_frames_are_told_by_their_ids_across_the_wrap():
    pairs = [(7, 8), (7, 10), (65535, 1), (65534, 2), (900, 3)]

    assert [genicam.exposures_between(*pair) for pair in pairs] == [1, 3, 1, 3, 1]


def test_a_camera_that_gets_no_trigger_is_asked_for_pictures_and_has_no_fault():
    source = genicam._GenICam("fake", "Fake_1", CameraConfig(width=320, trigger="Line0"))
    camera = source.opened()
    # The fake camera takes this for its trigger's rate.
    camera.get_device().get_fake_camera().set_trigger_frequency(2)

    with closing(source.frames(camera)) as filmed:
        assert any(frame.untriggered for frame in islice(filmed, 4))


@pytest.mark.parametrize(
    ("spec", "settings", "words"),
    [
        ("fake:Other", {}, "Cannot open 'fake:Other'"),
        (FAKE, {"pixel_format": "Mono8"}, "See camera.pixel_format"),
        (FAKE, {"trigger": "Line7"}, "has the triggers"),
        (FAKE, {"gain_db": 59}, "camera.gain_db runs from"),
    ],
)
def test_what_a_camera_cannot_do_is_named(spec, settings, words):
    with pytest.raises(CameraError, match=words):
        open_source(spec, CameraConfig(**settings))
