"""What the belt holds at one frame: all that the later steps know of it."""

from __future__ import annotations

from dataclasses import dataclass

from edge.types import BeltPosition, Box, Floats, Frame, Place


@dataclass(eq=False, frozen=True)
class Fruit:
    """One thing on the belt. It stays the same through hiding, reversals, gaps and restarts."""

    # By an earlier run, which also gave it this outlet.
    counted_for: str | None = None


@dataclass(slots=True)
class Sighting:
    """One fruit in one frame, whether the detector found it there or the belt carried it there."""

    fruit: Fruit
    place: Place
    box_xyxy: Box
    score: float
    # The size of its box with nothing in the way.
    whole_wh: Floats
    # Its middle: past the picture's towards the sorter, and across the belt.
    progress_px: float
    across_px: float
    diameter_px: float
    # At the latest search.
    found: bool
    # Neither the picture's edge nor anything else hides a part of it.
    whole: bool
    doubled: bool
    seen_s: float
    hidden_s: float
    # It has been found more than once.
    confirmed: bool
    # It has come a diameter or more; it keeps up with the belt; it stands while the belt moves.
    has_moved: bool
    carried: bool
    fixed: bool
    # It is too far on to be seen whole again.
    has_passed: bool


@dataclass(frozen=True)
class Scene:
    frame: Frame
    position: BeltPosition
    # The fruit in the picture, and that which has just left it. The leading one comes first.
    sightings: list[Sighting]
    # Fruit that will never be known again.
    forgotten: list[Fruit]
    searched: bool
    # The picture's axis that the belt runs along, and +1 or -1 for its way to the sorter.
    axis: int
    forward_sign: float
    # The travel between the last two searches, and whether frames are passed over between them.
    stride_px: float
    is_skipping: bool
    motion_alarm: str | None
    # Just before this frame, the belt went unseen for so long that its place was lost.
    blind_s: float | None = None

    @property
    def shows_travel(self) -> bool:
        """Whether fruit bears the belt's position out. An empty belt's may be a guess."""
        riding = (
            one.found and one.whole and one.has_moved and one.carried for one in self.sightings
        )
        return self.motion_alarm is None and any(riding)
