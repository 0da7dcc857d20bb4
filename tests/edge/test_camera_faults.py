"""Being unable to look never passes for an empty belt, and grading goes on by itself."""

import subprocess
import threading
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, islice
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edge.camera import cameras, feed
from edge.camera.source import Source
from edge.camera.sources import open_source
from edge.errors import CameraError
from edge.grading.grader import open_grader
from edge.media.pictures import write_picture
from edge.settings.cameras import CameraConfig
from edge.settings.config import Config, SimulatorConfig
from edge.simulator.belt import SimulatedBelt
from edge.system.health import Health
from edge.types import Frame
from tests.conftest import free_port, needs, until
from tests.line import Line
from tests.station import SMALL, network_camera, serving

CAMERA = SMALL | {"timeout_s": 2}


def empty_belt(seed=0):
    return SimulatedBelt(SimulatorConfig(fruit=0, seed=seed), CameraConfig(**SMALL)).frames()


def faults_in(pictures):
    watch = feed.PictureWatch(frozen_s=1.5)
    return [watch.fault_in(Frame(picture, n / 10, n)) for n, picture in enumerate(pictures)]


@pytest.mark.parametrize("seed", range(8))
def test_an_empty_belt_raises_no_alarm_moving_or_standing(seed):
    moving, rng = [frame.image_bgr for frame in empty_belt(seed)], np.random.default_rng(seed)
    standing = [moving[0] + rng.integers(0, 2, moving[0].shape, np.uint8) for _ in range(30)]
    assert set(faults_in(moving + standing)) == {None}


def test_black_blank_and_frozen_pictures_are_told_apart():
    picture = next(empty_belt()).image_bgr
    unlit = np.random.default_rng(0).integers(0, 9, picture.shape, np.uint8)
    assert faults_in([picture * 0, unlit, picture * 0 + 128]) == [
        feed.BLACK,
        feed.BLACK,
        feed.BLANK,
    ]
    assert faults_in([picture] * 17) == [None] * 16 + [feed.FROZEN]


def test_a_matte_black_belt_is_no_black_picture():
    belt = (frame.image_bgr // 32 + 7 for frame in empty_belt())
    assert feed.BLACK not in faults_in(belt)


def test_a_camera_that_fails_its_first_twenty_opens_is_tried_again_and_logged_once(
    monkeypatch, caplog
):
    monkeypatch.setattr(feed, "FIRST_PAUSE_S", 0)
    opens = count(1)

    def frames():
        if next(opens) <= 20:
            raise CameraError("Cannot open it.")
        yield from empty_belt()

    source = Source("a camera", frames(), 30, reopen=frames)
    assert next(
        filter(None, feed.Feed(source, CameraConfig(), Health(), threading.Event()).frames())
    )
    assert (caplog.text.count("Cannot open it"), next(opens)) == (1, 22)


def test_a_silent_camera_drops_ready_without_waiting_for_the_timeout(monkeypatch):
    monkeypatch.setattr(feed, "SILENT_AFTER_S", 0)
    health, release = Health(), threading.Event()

    def falling_silent():
        yield next(empty_belt())
        release.wait()

    source = Source("a camera", falling_silent(), 30, reopen=falling_silent)
    frames = feed.Feed(source, CameraConfig(timeout_s=60), health, threading.Event()).frames()
    next(filter(None, frames))
    assert next(frames) is None
    (alarm,) = (alarm for alarm in health.alarms() if alarm.subject == "camera")
    assert (alarm.fault, alarm.stops) == ("No picture from a camera. Check its cable.", True)
    release.set()


def test_reads_that_never_return_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(feed, "FIRST_PAUSE_S", 0)
    monkeypatch.setattr(feed, "MAX_STUCK_READERS", 2)
    release = threading.Event()

    def hanging():
        release.wait()
        yield from ()

    source = Source("a camera", hanging(), 30, reopen=hanging)
    with pytest.raises(CameraError, match="hangs"):
        list(feed.Feed(source, CameraConfig(timeout_s=0.01), Health(), threading.Event()).frames())
    release.set()


def test_a_replugged_camera_is_found_under_its_new_number_and_gets_its_exposure(
    tmp_path, monkeypatch
):
    opened = []

    def video_capture(device, _backend):
        opened.append((cameras.Path(device).read_text(), settings := {}))
        return SimpleNamespace(
            set=settings.__setitem__,
            get=lambda _: 0,
            isOpened=lambda: True,
            read=lambda: (True, np.zeros((4, 4, 3), np.uint8)),
            release=lambda: None,
        )

    monkeypatch.setattr(cameras, "DEVICES", tmp_path)
    monkeypatch.setattr(cv2, "VideoCapture", video_capture)
    (link := tmp_path / "v4l" / "by-id" / "usb-belt").parent.mkdir(parents=True)
    (tmp_path / "video0").write_text("the belt's")
    link.symlink_to("../../video0")
    source = open_source("0", CameraConfig(exposure_ms=2))
    (tmp_path / "video0").rename(tmp_path / "video2")
    (tmp_path / "video0").write_text("another")
    link.unlink()
    link.symlink_to("../../video2")
    next(source.reopen())
    assert [(name, got[cv2.CAP_PROP_EXPOSURE]) for name, got in opened] == [("the belt's", 20)] * 2


def test_each_fault_of_a_live_camera_drops_ready_and_grading_resumes(commands):
    with network_camera() as camera, serving(commands, source=camera.url, camera=CAMERA) as service:
        held, address = [], camera.url.removesuffix("/belt")
        faults = {
            # A silent camera's alarm changes its words at the timeout, and always names it.
            address: lambda _: None,
            "is black": np.zeros_like,
            "is frozen": lambda picture: (held.append(picture), held[0])[1],
        }
        for words, spoil in faults.items():
            service.until_more_fruit()
            camera.spoil = spoil
            assert not service.until_alarm(words)["ready"]
            assert service.http.get("/health").status_code == 503
            camera.spoil = None
            service.until_ready()
        camera.spoil = lambda picture: cv2.cvtColor(picture[..., 1], cv2.COLOR_GRAY2BGR)
        service.until_alarm("has no colour")
        camera.spoil, camera.plugged_in = None, False
        assert not service.until_alarm(address)["ready"]
        service.stop()
    interrupted = [one for one in service.fruit if {"camera_fault", "no_colour"} & {*one["doubts"]}]
    assert {one["outlet"] for one in interrupted} == {"recheck"}
    assert len(service.fruit) == commands.json_lines("lots")[0]["fruit"]


def test_a_change_of_resolution_ends_no_run_and_passes_nothing_that_it_cut(commands):
    belt = SimulatedBelt(SimulatorConfig(fruit=30, stops=False), CameraConfig(**SMALL))
    for frame in belt.frames():
        picture = frame.image_bgr if frame.index < 40 else cv2.resize(frame.image_bgr, (800, 450))
        write_picture(commands.folder / "frames" / f"{frame.index}.jpg", picture)
    result = commands.run("edge-grade", "run", "--source", "frames")
    assert "changed to 800x450" in result.stderr
    assert "recheck (camera_fault" in result.stdout
    assert "recheck" not in result.stdout.splitlines()[-1]


def test_fruit_that_stood_still_through_a_break_is_not_counted_again():
    config = Config(camera=SMALL, simulator={"fruit": 12, "stops": False})
    frames = SimulatedBelt(config.simulator, config.camera).frames()
    with open_grader(config) as grader:
        line, before = Line(grader, config), list(islice(frames, 20))
        for frame in before:
            line.step(frame)
        line.finish("camera_fault")
        for frame in (before[-1], *frames):
            later = replace(frame, time_s=frame.time_s + 60, index=frame.index - 19)
            line.step(later, after_break=frame is before[-1])
        line.finish()
    assert (len(line.decided), line.blind_s) == (12, 0)


@contextmanager
def rtsp_server(folder, port, video):
    others = "".join(f"{kind}: no\n" for kind in ("rtmp", "hls", "webrtc", "srt"))
    settings = f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\n{others}paths: {{belt: }}\n"
    (folder / "mediamtx.yml").write_text(settings)
    film = f"ffmpeg -v error -re -stream_loop -1 -i {video} -c copy -rtsp_transport tcp -f rtsp"
    with subprocess.Popen(["mediamtx"], cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        assert any("[RTSP]" in line for line in server.stdout)
        with subprocess.Popen([*film.split(), f"rtsp://127.0.0.1:{port}/belt"]) as camera:
            try:
                yield
            finally:
                server.kill()
                camera.kill()


@needs("mediamtx")
@needs("ffmpeg")
def test_a_real_rtsp_server_may_start_late_stop_and_start_again(commands, belt_video):
    encode = "-vf scale=640:360,setpts=2*PTS -r 15 -c:v libx264 -preset ultrafast -g 15 small.mp4"
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", belt_video, *encode.split()], cwd=commands.folder
    )
    port = free_port()
    url = f"rtsp://127.0.0.1:{port}/belt"
    with serving(commands, "--wait-for-camera", source=url, camera=CAMERA) as service:
        for _ in range(2):
            assert not service.until_alarm(url.removesuffix("/belt"))["ready"]
            with rtsp_server(commands.folder, port, commands.folder / "small.mp4"):
                service.until_ready()
                service.until_more_fruit()
        until(lambda: not service.health()["ready"])
        service.stop()
