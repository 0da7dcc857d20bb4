import threading

import cv2
import numpy as np
import pytest

from edge.camera.cameras import on_our_clock
from edge.camera.capture import LIVE_FRAMES, Capture
from edge.camera.source import Source
from edge.camera.sources import open_source
from edge.errors import CameraError
from edge.media.pictures import write_picture
from edge.settings.cameras import CameraConfig
from edge.types import Frame


def numbered(count, then=None):
    yield from (Frame(np.zeros((2, 2, 3), np.uint8), n / 30, n) for n in range(count))
    if then:
        then()


def capture(frames, *, live, timeout_s=5, dropped=pytest.fail):
    source = Source("the test's camera", frames, 30, reopen=iter if live else None)
    return Capture(source, timeout_s, threading.Event(), dropped)


def test_a_file_loses_no_frame():
    with capture(numbered(200), live=False) as frames:
        assert [frame.index for frame in frames] == list(range(200))


def test_a_live_source_keeps_its_newest_frames_and_counts_the_rest():
    all_sent, dropped = threading.Event(), []
    with capture(numbered(50, all_sent.set), live=True, dropped=dropped.append) as frames:
        assert all_sent.wait(10)
        assert [frame.index for frame in frames] == list(range(50 - LIVE_FRAMES, 50))
        assert sum(dropped) == 50 - LIVE_FRAMES


def test_a_stalled_camera_is_a_fault_and_not_an_empty_belt():
    release = threading.Event()
    with capture(numbered(1, release.wait), live=True, timeout_s=0.3) as frames:
        with pytest.raises(CameraError, match="No picture from the test's camera"):
            list(frames)
        release.set()


def test_a_camera_s_frames_keep_their_even_times_though_they_arrive_in_bursts():
    delays_s = [0, 0.06, 0.03, 0, 0.01, 0.05]
    frames = (Frame(None, n / 30, n, 500 + n / 30 + late_s) for n, late_s in enumerate(delays_s))
    times_s = [frame.time_s for frame in on_our_clock(frames)]
    assert times_s == pytest.approx([500 + n / 30 for n in range(6)], abs=1e-6)


def test_a_crop_is_all_that_is_graded(tmp_path):
    write_picture(tmp_path / "1.png", np.arange(40, dtype=np.uint8).repeat(60).reshape(40, 20, 3))
    (frame,) = open_source(str(tmp_path), CameraConfig(crop=(0.5, 0.25, 1, 0.75))).frames
    assert (frame.image_bgr.shape, frame.image_bgr[0, 0, 0]) == ((20, 10, 3), 10)


def test_frames_in_a_folder_come_in_counting_order(tmp_path):
    for number in (10, 2, 1):
        write_picture(tmp_path / f"frame{number}.png", np.full((4, 4, 3), number, np.uint8))
    source = open_source(str(tmp_path), CameraConfig(fps=10))
    assert [(f.image_bgr[0, 0, 0], f.time_s) for f in source.frames] == [
        (1, 0),
        (2, 0.1),
        (10, 0.2),
    ]


@pytest.mark.skipif(
    not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER), reason="this OpenCV has no GStreamer"
)
def test_a_gstreamer_pipeline_gives_bgr_frames():
    pipeline = "videotestsrc pattern=red ! videoconvert ! video/x-raw,format=BGR ! appsink"
    frame = next(open_source(pipeline, CameraConfig()).frames)
    assert frame.image_bgr[0, 0].tolist() == pytest.approx([0, 0, 255], abs=3)
