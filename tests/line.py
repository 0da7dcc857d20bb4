"""The line's steps from frames to decisions, without its outputs."""

from concurrent.futures import ThreadPoolExecutor

from edge.lots.active import ActiveLot
from edge.recipes import Recipe
from edge.service.steps import Steps

HELPER = ThreadPoolExecutor(1)
LOT = ActiveLot(1, Recipe(name="any"))


class Line:
    def __init__(self, grader, config, memory=None, lag_s=0, live=True):
        self._steps = Steps(grader, config, lambda: self._now_s + lag_s, HELPER, memory, live=live)
        self.decided, self.alarms, self.blind_s, self._now_s = [], set(), 0, 0

    def step(self, frame, after_break=False):
        self._now_s = frame.time_s
        self.scene = self._steps.belt.follow(frame, after_break=after_break)
        self.alarms |= {self.scene.motion_alarm} - {None}
        self.blind_s += self.scene.blind_s or 0
        self.decided += (new := self._steps.decide(self.scene, LOT))
        return new

    def finish(self, *doubts):
        """Returns what a restart would be told."""
        self.decided += self._steps.finish(LOT, *doubts)
        return self._steps.belt.memory({one.fruit: one.decision.outlet for one in self.decided})

    @property
    def tracks(self):
        return self._steps.belt._follower.tracker.tracks
