"""The alarms that the belt's pictures and its fruit give rise to."""

from __future__ import annotations

from collections import deque

from edge.belt.scene import Scene
from edge.inspection.lookout import Lookout
from edge.lots.active import ActiveLot
from edge.service.deciding import DecidedFruit
from edge.system.health import Alarm, Health
from edge.types import PictureFault

HOLD_S, PICTURE_HOLD_S = 2, 5
# One poor view may be a splash. So many of the latest fruit, and it is the camera.
LATEST_FRUIT, POOR_FRUIT = 5, 3
MOTION_REMEDY = "Fruit goes to recheck. Slow the belt, or see edge-grade bench for this machine."
REMEDIES: dict[PictureFault, str] = {
    "blurred": "Clean the lens, and check its focus.",
    "smeared": "Shorten camera.exposure_ms, add light, or slow the belt.",
    "hazy": "Wipe the lens dry, and keep steam and glare from it.",
    "dark": "Check the lamp and the camera's exposure.",
    "overexposed": "Shorten the camera's exposure, or dim the lamp.",
}
UNDETECTED = Alarm(
    "camera",
    "Things pass that are not taken for fruit, and get no decision.",
    "Look at the picture. Fruit may be too small in it, or the lens dirty.",
)
NO_COLOUR = Alarm(
    "camera",
    "The picture has no colour, so fruit goes to recheck.",
    "Use a colour camera, and switch its night mode off.",
)
OTHER_SIZE = Alarm(
    "camera",
    "Size was calibrated on pictures of another size, so none is measured.",
    "Calibrate size again.",
)


class BeltAlarms:
    def __init__(self, health: Health) -> None:
        self._health, self._lookout = health, Lookout()
        self._latest: deque[PictureFault | None] = deque(maxlen=LATEST_FRUIT)

    def note_scene(self, scene: Scene, lot: ActiveLot) -> None:
        if motion := scene.motion_alarm:
            self._health.set("motion", Alarm("belt", motion, MOTION_REMEDY, stops=True), HOLD_S)
        unsized = lot.scale and lot.scale.frame_wh != scene.frame.image_bgr.shape[1::-1]
        self._health.set("size", OTHER_SIZE if unsized else None)
        if scene.searched:
            self._lookout.look(scene.frame, [one.box_xyxy for one in scene.sightings])
            if fault := self._lookout.fault:
                self._raise_poor_picture(fault)
            elif self._lookout.sees_things:
                self._health.set("undetected", UNDETECTED, PICTURE_HOLD_S)

    def note_fruit(self, decided: DecidedFruit) -> None:
        if "no_colour" in decided.decision.doubts:
            self._health.set("colour", NO_COLOUR, 2 * PICTURE_HOLD_S)
        self._latest.append(
            fault := next((seen.fault for seen in decided.evidence if seen.fault), None)
        )
        if fault and len(self._latest) - self._latest.count(None) >= POOR_FRUIT:
            self._raise_poor_picture(fault)

    def _raise_poor_picture(self, fault: PictureFault) -> None:
        alarm = Alarm(
            "camera", f"The picture is too {fault} to grade.", REMEDIES[fault], stops=True
        )
        self._health.set("poor picture", alarm, PICTURE_HOLD_S)
