"""Draws what the operator sees. Colour is always backed by a word."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from edge.media.pictures import resized, with_long_side
from edge.types import RECHECK, Decision, Doubt, Floats, Picture, Shown

Colour = tuple[int, int, int]

PANEL, INK, QUIET = (38, 36, 34), (245, 245, 245), (185, 185, 185)
BEST, BETWEEN, WORST, DOUBTED = (130, 205, 120), (60, 195, 250), (85, 85, 250), (250, 175, 95)
PENDING = (135, 135, 135)
FONT = cv2.FONT_HERSHEY_SIMPLEX
SCREEN_WIDTH_PX = 1280
MAX_JPEG_SIDE_PX = 65_000
BAR_PX = 44
CONSOLE_SIDE_PX = 1024
DOUBT_WORDS: dict[Doubt, str] = {
    "variety_unsure": "variety unsure",
    "unknown": "unknown variety",
    "foreign": "not this lot's fruit",
    "grade_unsure": "grade unsure",
    "ripeness_unsure": "ripeness unsure",
    "damage_unsure": "damage unsure",
    "size_unknown": "size unknown",
    "not_measured": "skin not measured",
    "not_fruit": "not a fruit?",
    "no_colour": "no colour",
    "partly_seen": "partly seen",
    "too_little_seen": "too little skin seen",
    "doubled": "doubled",
    "motion_unsure": "motion unsure",
    "poor_picture": "poor picture",
    "late": "late",
    "no_outlet": "no such outlet",
    "camera_fault": "camera fault",
}


@dataclass(frozen=True)
class Status:
    frames_per_s: float
    fruit_per_s: float
    by_outlet: Mapping[str, int]
    dropped_frames: int
    lot: int
    simulated: bool
    alarm: str | None


class Overlay:
    def __init__(self, grades: Sequence[str]) -> None:
        self._colours = dict.fromkeys(grades, BETWEEN)
        self._colours |= {grades[0]: BEST, grades[-1]: WORST, RECHECK: DOUBTED}

    def on_photo(self, image_bgr: Picture, decisions: Sequence[Decision]) -> Picture:
        """The overlay at the photo's own size, with labels to match."""
        canvas = image_bgr.copy()
        shown = [Shown(decision.view.box_xyxy, decision) for decision in decisions]
        self._draw_fruit(canvas, shown, 1, max(0.7, max(canvas.shape) / SCREEN_WIDTH_PX))
        scale = min(1, MAX_JPEG_SIDE_PX / max(canvas.shape))
        return resized(canvas, *(max(1, int(side * scale)) for side in canvas.shape[1::-1]))

    def on_frame(self, image_bgr: Picture, shown: Sequence[Shown], status: Status) -> Picture:
        """The overlay at screen size, under a bar of rates and counts."""
        zoom = SCREEN_WIDTH_PX / image_bgr.shape[1]
        height = max(1, round(image_bgr.shape[0] * zoom / 2)) * 2
        canvas = np.full((BAR_PX + height, SCREEN_WIDTH_PX, 3), PANEL[0], np.uint8)
        canvas[BAR_PX:] = resized(image_bgr, SCREEN_WIDTH_PX, height)
        self._draw_fruit(canvas[BAR_PX:], shown, zoom, 1)
        self._draw_status(canvas, status)
        return canvas

    def for_console(self, image_bgr: Picture, shown: Sequence[Shown]) -> Picture:
        """A word a fruit, large enough for a small screen. The page has the rest."""
        zoom = CONSOLE_SIDE_PX / max(image_bgr.shape)
        canvas = with_long_side(image_bgr, CONSOLE_SIDE_PX)
        self._draw_fruit(canvas, shown, zoom, 1.4, brief=True)
        return canvas

    def _draw_fruit(
        self, canvas: Picture, shown: Sequence[Shown], zoom: float, ink: float, brief: bool = False
    ) -> None:
        corners = (np.round(np.multiply(fruit.box_xyxy, zoom)).clip(0) for fruit in shown)
        boxes = [box.astype(int).tolist() for box in corners]
        for fruit, box in zip(shown, boxes, strict=True):
            settled = fruit.decision if fruit.final else None
            if fruit.decision:
                _draw_heat(canvas, box, fruit.decision)
            colour = self._colour_of(settled) if settled else PENDING
            cv2.rectangle(
                canvas, box[:2], box[2:], colour, max(1, round(ink * (3 if settled else 1.5)))
            )
        for fruit, box in zip(shown, boxes, strict=True):
            if fruit.decision and brief and fruit.final:
                outlet = fruit.decision.outlet.upper(), self._colour_of(fruit.decision)
                _draw_label(canvas, box, [outlet], ink)
            elif fruit.decision and not brief:
                _draw_label(canvas, box, self._lines(fruit.decision, final=fruit.final), ink)

    def _lines(self, decision: Decision, *, final: bool) -> list[tuple[str, Colour]]:
        grade = f"{decision.grade} {decision.grade_confidence:.0%}"
        variety = f"{decision.variety} {decision.confidence:.0%} {decision.route}"
        if not final:
            return [(f"so far {grade}", QUIET), (variety, QUIET)]
        details = [f"{r.label} {r.confidence:.0%}" for r in decision.traits.values()]
        details += [f"{decision.diameter_mm:.0f} mm"] if decision.diameter_mm else []
        details += [f"size {decision.size}"] if decision.size else []
        if (blemished := decision.measures.get("blemish_share", 0)) >= 0.005:
            details.append(f"{blemished:.0%} blemished")
        if decision.doubts:
            lines = [f"{RECHECK.upper()}: {DOUBT_WORDS[decision.doubts[0]]}", grade, variety]
        elif decision.outlet == decision.grade:
            lines = [grade.upper(), variety]
        else:
            lines = [f"{decision.outlet.upper()}: {grade}", variety]
        lines += [", ".join(details)] if details else []
        return [(lines[0], self._colour_of(decision)), *((line, INK) for line in lines[1:])]

    def _colour_of(self, decision: Decision) -> Colour:
        """An outlet of the recipe's own takes the grade's colour, but is green only if packed."""
        of_grade = self._colours[decision.counted_as]
        unpacked = of_grade == BEST and not decision.packed_class
        own_grade = decision.outlet == decision.grade
        return self._colours.get(
            decision.outlet, BETWEEN if unpacked and not own_grade else of_grade
        )

    def _draw_status(self, canvas: Picture, status: Status) -> None:
        parts = [("SIMULATED", BETWEEN)] if status.simulated else []
        parts += [(f"lot {status.lot}", QUIET), (f"{sum(status.by_outlet.values())} fruit", INK)]
        # Beside a recipe's own outlets, 'bad 0' would read as no bad fruit.
        own = sorted(status.by_outlet.keys() - self._colours.keys())
        usual = [name for name in self._colours if not own or name in (*status.by_outlet, RECHECK)]
        parts += [
            (f"{name} {status.by_outlet.get(name, 0)}", self._colours.get(name, INK))
            for name in (*own, *usual)
        ]
        parts += [
            (f"{status.fruit_per_s:.1f} fruit/s", INK),
            (f"{status.frames_per_s:.0f} frames/s", QUIET),
            (f"dropped {status.dropped_frames}", WORST if status.dropped_frames else QUIET),
        ]
        gap_px, x = 26, 14
        needed_px = sum(_width(text, 0.65) for text, _ in parts)
        size = 0.65 * min(1, (SCREEN_WIDTH_PX - gap_px * len(parts)) / needed_px)
        for text, colour in parts:
            cv2.putText(canvas, text, (x, 29), FONT, size, colour, 1, cv2.LINE_AA)
            x += _width(text, size) + gap_px
        if status.alarm:
            canvas[BAR_PX : 2 * BAR_PX] = (30, 30, 190)
            cv2.putText(
                canvas, f"ALARM: {status.alarm}", (14, BAR_PX + 28), FONT, 0.55, INK, 1, cv2.LINE_AA
            )


def _width(text: str, size: float, weight: int = 1) -> int:
    return cv2.getTextSize(text, FONT, size, weight)[0][0]


def _draw_label(
    canvas: Picture, box: list[int], lines: list[tuple[str, Colour]], ink: float
) -> None:
    size, weight, line_px, pad_px = 0.5 * ink, max(1, round(ink)), round(19 * ink), round(5 * ink)
    width = max(_width(text, size, weight) for text, _ in lines) + 2 * pad_px
    height = len(lines) * line_px + pad_px
    x = max(0, min(box[0], canvas.shape[1] - width))
    y = box[1] - height if box[1] >= height else max(0, min(box[3], canvas.shape[0] - height))
    cv2.rectangle(canvas, (x, y), (x + width, y + height), PANEL, cv2.FILLED)
    for row, (text, colour) in enumerate(lines, start=1):
        origin = (x + pad_px, y + row * line_px - pad_px // 2)
        cv2.putText(canvas, text, origin, FONT, size, colour, weight, cv2.LINE_AA)


@cache
def _heat_colours() -> Picture:
    """Violet to magenta: hues that no fruit has, on one fixed scale."""
    return np.linspace((255, 60, 60), (255, 40, 255), 256).astype(np.uint8).reshape(256, 1, 3)


def _draw_heat(canvas: Picture, box: list[int], decision: Decision) -> None:
    """The worst view's map, stretched over the fruit where it is now."""
    region = canvas[box[1] : box[3], box[0] : box[2]]
    if not region.size or decision.heat.max() <= 0:
        return
    window, seen = np.array(decision.view.window_xyxy), np.array(decision.view.box_xyxy)
    cell_px = (window[2:] - window[:2]) / len(decision.heat)
    scale = (seen[2:] - seen[:2]) / cell_px / region.shape[1::-1]
    to_map = np.column_stack([np.diag(scale), (seen[:2] - window[:2]) / cell_px - 0.5])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    region[:] = with_heat(
        region, cv2.warpAffine(decision.heat, to_map, region.shape[1::-1], flags=flags)
    )


def with_heat(picture_bgr: Picture, heat: Floats) -> Picture:
    """The map, of any size, stretched over the whole picture."""
    heat = np.clip(cv2.resize(heat, picture_bgr.shape[1::-1], interpolation=cv2.INTER_CUBIC), 0, 1)
    colours = cv2.applyColorMap((heat * 255).astype(np.uint8), _heat_colours())
    return cv2.blendLinear(colours, picture_bgr, 0.55 * heat, 1 - 0.55 * heat)
