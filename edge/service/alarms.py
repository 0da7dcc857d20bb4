"""The alarms that the belt's pictures and its fruit give rise to."""

from __future__ import annotations

from collections import defaultdict, deque

from edge.belt.scene import Scene
from edge.inspection.lookout import Lookout
from edge.lots.active import ActiveLot
from edge.service.deciding import DecidedFruit
from edge.service.steps import Steps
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
ENCODER_REMEDY = "Fruit goes to recheck. Check the encoder, its wheel, and sorter.encoder."
MISPLACED = Alarm(
    "camera",
    "The cameras do not see the same fruit.",
    "Find their places on the Set-up screen, or with edge-grade align.",
    stops=True,
)


class BeltAlarms:
    def __init__(self, health: Health) -> None:
        self._health, self._lookouts = health, defaultdict[int, Lookout](Lookout)
        self._latest: deque[PictureFault | None] = deque(maxlen=LATEST_FRUIT)

    def note_scene(self, scene: Scene, lot: ActiveLot) -> None:
        if motion := scene.motion_alarm:
            self._health.set("motion", Alarm("belt", motion, MOTION_REMEDY, stops=True), HOLD_S)
        camera = scene.frame.camera
        unsized = camera in lot.scales and lot.scales[camera].frame_wh != scene.frame.size_wh
        self._health.set(f"size {camera}", OTHER_SIZE if unsized else None)
        if scene.searched:
            lookout = self._lookouts[camera]
            lookout.look(scene.frame, [one.box_xyxy for one in scene.sightings])
            if fault := lookout.fault:
                self._raise_poor_picture(fault)
            elif lookout.sees_things:
                self._health.set("undetected", UNDETECTED, PICTURE_HOLD_S)

    def note_line(self, steps: Steps) -> None:
        fault, shift_mm = steps.gauge.encoder_fault, steps.cups and steps.cups.better_shift_mm
        self._health.set("encoder", Alarm("belt", fault, ENCODER_REMEDY, True) if fault else None)
        self._health.set("misplaced", MISPLACED if steps.joiner.cameras_disagree else None)
        remedy = f"Set sorter.encoder.cup_shift_mm to {shift_mm}."
        off_centre = Alarm("belt", "Fruit does not lie in the middle of its cups.", remedy)
        self._health.set("cups", None if shift_mm is None else off_centre)

    def note_fruit(self, decided: DecidedFruit) -> None:
        if "no_colour" in decided.decision.doubts:
            self._health.set("colour", NO_COLOUR, 2 * PICTURE_HOLD_S)
        self._latest.append(
            fault := next((seen.fault for seen in decided.fruit.evidence if seen.fault), None)
        )
        if fault and len(self._latest) - self._latest.count(None) >= POOR_FRUIT:
            self._raise_poor_picture(fault)

    def _raise_poor_picture(self, fault: PictureFault) -> None:
        alarm = Alarm(
            "camera", f"The picture is too {fault} to grade.", REMEDIES[fault], stops=True
        )
        self._health.set("poor picture", alarm, PICTURE_HOLD_S)
