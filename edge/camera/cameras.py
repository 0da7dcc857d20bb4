"""USB, CSI and network cameras. Each can be opened again, as the same camera."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2

from edge.camera.source import Source, evenly_timed_frames, stamped_frames, stated_fps
from edge.errors import CameraError
from edge.settings.cameras import CameraConfig
from edge.settings.secrets import safe_source
from edge.types import Frame

DEVICES = Path("/dev")
V4L2_MANUAL_EXPOSURE, V4L2_EXPOSURES_A_MS = 1, 10
CLOCK_FROM_FRAMES = 30
# A greater delay says that the camera's times are wrong.
MAX_JITTER_S = 0.1
PIPELINE_REMEDY = (
    "Check the camera and its cable, and that a pipeline ends in "
    "'videoconvert ! video/x-raw,format=BGR ! appsink'."
)
CSI_REMEDY = (
    "Check the ribbon cable, that the sensor is chosen in /opt/nvidia/jetson-io/jetson-io.py, and "
    "that no other program has it. Then: sudo systemctl restart nvargus-daemon."
)


@dataclass(frozen=True)
class Camera:
    name: str
    connect: Callable[[], cv2.VideoCapture]
    remedy: str
    config: CameraConfig
    # With GStreamer, OpenCV gives the pipeline's position when it is asked, and no frame's time.
    has_stamps: bool = True

    def source(self, *, wait: bool) -> Source:
        """With `wait`, a camera that is not there yet is no fault until it is read."""
        capture = None if wait else self._opened()
        fps = stated_fps(capture, self.config) if capture else self.config.fps
        return Source(self.name, self._frames(capture), fps, reopen=self._frames)

    def _opened(self) -> cv2.VideoCapture:
        if not (capture := self.connect()).isOpened():
            raise CameraError(f"Cannot open {self.name}. {self.remedy}")
        return capture

    def _frames(self, capture: cv2.VideoCapture | None = None) -> Iterator[Frame]:
        capture = capture or self._opened()
        read = stamped_frames if self.has_stamps else evenly_timed_frames
        yield from on_our_clock(read(capture, stated_fps(capture, self.config)))
        raise CameraError(f"Lost {self.name}: it sends no more pictures. {self.remedy}")


def on_our_clock(frames: Iterator[Frame]) -> Iterator[Frame]:
    """The camera's own even times, set by the promptest frame. Arrivals would jolt the gates."""
    offsets_s: deque[float] = deque(maxlen=CLOCK_FROM_FRAMES)
    for frame in frames:
        offsets_s.append(frame.captured_s - frame.time_s)
        time_s = max(frame.time_s + min(offsets_s), frame.captured_s - MAX_JITTER_S)
        yield replace(frame, time_s=time_s, captured_s=time_s)


def usb_camera(spec: str, camera: CameraConfig) -> Camera:
    device = DEVICES / f"video{spec}" if spec.isdigit() else Path(spec)

    def connect() -> cv2.VideoCapture:
        nonlocal device
        device = _lasting_name(device)
        if spec.isdigit() and device.parent == DEVICES:
            capture = cv2.VideoCapture(int(spec))
        else:
            capture = cv2.VideoCapture(str(device), cv2.CAP_V4L2)
        for setting, value in _usb_settings(camera).items():
            capture.set(setting, value)
        return capture

    remedy = (
        "Check that it is plugged in (ls /dev/video*), that no other program has it, and that "
        "this user is in the group video."
    )
    return Camera(f"camera {spec}", connect, remedy, camera)


def _lasting_name(device: Path) -> Path:
    """A replugged camera may get another number, and another camera its old one."""
    if device.parent != DEVICES:
        return device
    links = (link for kind in ("by-id", "by-path") for link in DEVICES.glob(f"v4l/{kind}/*"))
    return next((link for link in links if link.resolve() == device), device)


def _usb_settings(camera: CameraConfig) -> dict[int, float]:
    settings: dict[int, float] = {
        # Uncompressed, a USB 2 camera gives only ten frames a second at this size.
        cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"MJPG"),
        cv2.CAP_PROP_FRAME_WIDTH: camera.width,
        cv2.CAP_PROP_FRAME_HEIGHT: camera.height,
        cv2.CAP_PROP_FPS: camera.fps,
    }
    if camera.exposure_ms:
        settings[cv2.CAP_PROP_AUTO_EXPOSURE] = V4L2_MANUAL_EXPOSURE
        settings[cv2.CAP_PROP_EXPOSURE] = round(camera.exposure_ms * V4L2_EXPOSURES_A_MS)
    if camera.white_balance_k:
        settings[cv2.CAP_PROP_AUTO_WB] = 0
        settings[cv2.CAP_PROP_WB_TEMPERATURE] = camera.white_balance_k
    return settings


def csi_camera(sensor: int, camera: CameraConfig) -> Camera:
    exposure_ns = round((camera.exposure_ms or 0) * 1e6)
    exposure = f' exposuretimerange="{exposure_ns} {exposure_ns}"' if exposure_ns else ""
    pipeline = (
        f"nvarguscamerasrc sensor-id={sensor}{exposure} ! video/x-raw(memory:NVMM),"
        f"width={camera.width},height={camera.height},format=NV12,framerate={round(camera.fps)}/1 "
        "! nvvidconv ! video/x-raw,format=BGRx ! videoconvert ! video/x-raw,format=BGR ! "
        "appsink drop=true max-buffers=1"
    )
    return _gstreamer(f"'csi:{sensor}'", pipeline, CSI_REMEDY, camera)


def pipeline_camera(pipeline: str, camera: CameraConfig) -> Camera:
    return _gstreamer(f"'{safe_source(pipeline)}'", pipeline, PIPELINE_REMEDY, camera)


def _gstreamer(name: str, pipeline: str, remedy: str, camera: CameraConfig) -> Camera:
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        raise CameraError(
            f"{name} needs GStreamer, which this OpenCV lacks. Use the system's OpenCV: make the "
            "venv with --system-site-packages, and pip uninstall opencv-python."
        )
    connect = partial(cv2.VideoCapture, pipeline, cv2.CAP_GSTREAMER, _time_limits(camera))
    return Camera(name, connect, remedy, camera, has_stamps=False)


def _time_limits(camera: CameraConfig) -> list[int]:
    """Without them, OpenCV holds a stalled camera for 30 s."""
    wait_ms = round(camera.timeout_s * 1000)
    return [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, wait_ms, cv2.CAP_PROP_READ_TIMEOUT_MSEC, wait_ms]


def network_camera(url: str, camera: CameraConfig) -> Camera:
    return Camera(
        safe_source(url),
        lambda: cv2.VideoCapture(url, cv2.CAP_FFMPEG, _time_limits(camera)),
        "Check the address, the password and the network.",
        camera,
    )
