"""GigE Vision and USB3 Vision cameras, through Aravis."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

import cv2
import numpy as np

from edge.camera.cameras import on_our_clock
from edge.camera.source import Source
from edge.errors import CameraError
from edge.settings.cameras import CameraConfig
from edge.types import Frame, Picture

INTERFACES = {"gige": "GigEVision", "usb3": "USB3Vision", "fake": "Fake"}
# In order of preference. OpenCV names a Bayer pattern by its second row, and GenICam by its first.
TO_BGR = {
    "BayerRG8": cv2.COLOR_BayerBG2BGR,
    "BayerBG8": cv2.COLOR_BayerRG2BGR,
    "BayerGR8": cv2.COLOR_BayerGB2BGR,
    "BayerGB8": cv2.COLOR_BayerGR2BGR,
    "BGR8": None,
    "BGR8Packed": None,
    "RGB8": cv2.COLOR_RGB2BGR,
    "RGB8Packed": cv2.COLOR_RGB2BGR,
}
SOFTWARE = "Software"
BUFFERS = 16
# After so long without a trigger the camera is asked for a picture, to see that the belt stands.
IDLE_S = 0.25
# The last frame id of GigE Vision 1, which then goes on from 1.
LAST_SHORT_ID = 0xFFFF
MAX_LOST_AT_ONCE = 1000
INSTALL = (
    "Run: sudo apt install gir1.2-aravis-0.8 python3-gi. Off a Jetson, pip install '.[genicam]'."
)
REMEDY = "Check its cable and power, and that no other program has it. arv-tool-0.8 lists cameras."

_wanted_interfaces: set[str] = set()


def genicam_source(interface: str, name: str, config: CameraConfig, *, wait: bool) -> Source:
    """An empty name stands for the only camera. With `wait` it need not be there yet."""
    camera = _GenICam(interface, name, config)
    opened = None if wait else camera.opened()
    return Source(
        camera.name, camera.frames(opened), config.fps, camera.frames, counts_exposures=True
    )


def bgr_of(raw: bytes, width: int, height: int, pixel_format: str) -> Picture:
    channels = 1 if pixel_format.startswith("Bayer") else 3
    picture = np.frombuffer(raw, np.uint8, height * width * channels).reshape(height, width, -1)
    code = TO_BGR[pixel_format]
    return picture.copy() if code is None else cv2.cvtColor(picture, code)


def exposures_between(earlier_id: int, later_id: int) -> int:
    step = later_id - earlier_id if later_id > earlier_id else later_id + LAST_SHORT_ID - earlier_id
    return step if 0 < step <= MAX_LOST_AT_ONCE else 1


class _GenICam:
    def __init__(self, interface: str, name: str, config: CameraConfig) -> None:
        self.name, self._id, self._config = f"'{interface}:{name}'", name or None, config
        try:
            import_module("gi").require_version("Aravis", "0.8")
        except (ImportError, ValueError) as error:
            raise CameraError(f"{self.name} needs Aravis: {error}. {INSTALL}") from None
        self._aravis = import_module("gi.repository.Aravis")
        self._error: type[Exception] = import_module("gi.repository.GLib").Error
        _wanted_interfaces.add(INTERFACES[interface])
        # GigE's search is a broadcast, which a line without such a camera must not send.
        for one in INTERFACES.values():
            used = one in _wanted_interfaces
            (self._aravis.enable_interface if used else self._aravis.disable_interface)(one)

    def opened(self) -> Any:
        try:
            camera = self._aravis.Camera.new(self._id)
        except self._error as error:
            raise CameraError(f"Cannot open {self.name}: {_words(error)}. {REMEDY}") from None
        try:
            self._set_picture(camera)
            self._set_exposure(camera)
            self._set_trigger(camera)
        except self._error as error:
            raise CameraError(f"{self.name} refuses its settings: {_words(error)}.") from None
        return camera

    def frames(self, camera: Any = None) -> Iterator[Frame]:
        camera = camera or self.opened()
        try:
            stream = camera.create_stream(None, None)
            for _ in range(BUFFERS):
                stream.push_buffer(self._aravis.Buffer.new_allocate(camera.get_payload()))
            camera.start_acquisition()
            yield from on_our_clock(self._stamped(camera, stream))
        except self._error as error:
            raise CameraError(f"Lost {self.name}: {_words(error)}. {REMEDY}") from None
        finally:
            with suppress(self._error):
                camera.stop_acquisition()

    def _stamped(self, camera: Any, stream: Any) -> Iterator[Frame]:
        """On the camera's clock. Frames that are lost or incomplete leave gaps in the index."""
        pixel_format, index, last_id = camera.get_pixel_format_as_string(), -1, None
        for buffer, untriggered in self._buffers(camera, stream):
            if buffer.get_status() == self._aravis.BufferStatus.SUCCESS:
                frame_id, (_, _, width, height) = buffer.get_frame_id(), buffer.get_image_region()
                index += 1 if last_id is None else exposures_between(last_id, frame_id)
                last_id, picture = (
                    frame_id,
                    bgr_of(buffer.get_data(), width, height, pixel_format),
                )
                time_s = (buffer.get_timestamp() or buffer.get_system_timestamp()) / 1e9
                yield Frame(picture, time_s, index, untriggered=untriggered)
            stream.push_buffer(buffer)

    def _buffers(self, camera: Any, stream: Any) -> Iterator[tuple[Any, bool]]:
        """Each one, and whether it had to be asked for since no trigger came."""
        trigger, timeout_us = self._config.trigger, round(self._config.timeout_s * 1e6)
        due_s = time.monotonic()
        while True:
            if trigger == SOFTWARE:
                time.sleep(max(0, due_s - time.monotonic()))
                due_s = max(due_s + 1 / self._config.fps, time.monotonic())
                camera.software_trigger()
            is_wired = trigger not in (None, SOFTWARE)
            buffer = stream.timeout_pop_buffer(round(IDLE_S * 1e6) if is_wired else timeout_us)
            if untriggered := is_wired and not buffer:
                camera.set_trigger_source(SOFTWARE)
                camera.software_trigger()
                buffer = stream.timeout_pop_buffer(timeout_us)
                camera.set_trigger_source(trigger)
            if not buffer:
                raise CameraError(f"Lost {self.name}: it sends no more pictures. {REMEDY}")
            yield buffer, untriggered

    def _set_picture(self, camera: Any) -> None:
        config, offered = self._config, camera.dup_available_pixel_formats_as_strings()
        usable = [name for name in TO_BGR if name in offered]
        if not usable or config.pixel_format not in (None, *usable):
            raise CameraError(
                f"Of the colour formats that can be graded, {self.name} has "
                f"{', '.join(usable) or 'none'}. See camera.pixel_format."
            )
        camera.set_pixel_format_from_string(config.pixel_format or usable[0])
        # A region cuts the sensor and does not scale it, so it is kept on the lens's axis.
        sensor_wh, wanted_wh = camera.get_sensor_size(), (config.width, config.height)
        size = [
            min(wanted, whole) // 8 * 8 for wanted, whole in zip(wanted_wh, sensor_wh, strict=True)
        ]
        corner = [(whole - side) // 16 * 8 for side, whole in zip(size, sensor_wh, strict=True)]
        camera.set_region(*corner, *size)
        if camera.is_gv_device():
            camera.gv_auto_packet_size()

    def _set_exposure(self, camera: Any) -> None:
        config, off = self._config, self._aravis.Auto.OFF
        if config.exposure_ms:
            if camera.is_exposure_auto_available():
                camera.set_exposure_time_auto(off)
            least, most = (bound / 1000 for bound in camera.get_exposure_time_bounds())
            camera.set_exposure_time(
                1000 * self._within("exposure_ms", config.exposure_ms, least, most)
            )
        if config.gain_db is not None:
            if camera.is_gain_auto_available():
                camera.set_gain_auto(off)
            camera.set_gain(self._within("gain_db", config.gain_db, *camera.get_gain_bounds()))
        # Left to itself, it would take a belt of oranges for orange light.
        if camera.is_feature_available("BalanceWhiteAuto"):
            camera.set_string("BalanceWhiteAuto", "Off")

    def _set_trigger(self, camera: Any) -> None:
        if not (trigger := self._config.trigger):
            bounds = camera.get_frame_rate_bounds()
            camera.set_frame_rate(self._within("fps", self._config.fps, *bounds))
        elif trigger in (offered := camera.dup_available_trigger_sources()):
            camera.set_trigger(trigger)
        else:
            raise CameraError(f"{self.name} has the triggers {', '.join(offered)}, not {trigger}.")

    def _within(self, setting: str, value: float, least: float, most: float) -> float:
        if not least <= value <= most:
            raise CameraError(f"For {self.name}, camera.{setting} runs from {least:g} to {most:g}.")
        return value


def _words(error: Exception) -> str:
    return str(getattr(error, "message", error)).rstrip(".")
