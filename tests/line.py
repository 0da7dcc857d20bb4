"""The line's steps from frames to decisions, without its outputs."""

from concurrent.futures import ThreadPoolExecutor

from edge.lots.active import ActiveLot
from edge.recipes import Recipe
from edge.service.steps import Steps

HELPER = ThreadPoolExecutor(1)
LOT = ActiveLot(1, Recipe(name="any"))


class Line:
    def __init__(self, grader, config, memory=None, lag_s=0, live=True, encoder=None, lot=LOT):
        memories = memory if isinstance(memory, list) else [memory] * len(config.sources)
        self.steps = Steps(
            grader, config, lambda: self._now_s + lag_s, HELPER, memories, encoder, live=live
        )
        self.decided, self.alarms, self.blind_s, self._now_s, self._lot = [], set(), 0, 0, lot

    def step(self, frame, after_break=False):
        self._now_s = frame.time_s
        self.scene = self.steps.follow(frame, after_break=after_break)
        self.alarms |= {self.scene.motion_alarm, self.steps.gauge.encoder_fault} - {None}
        self.blind_s += self.scene.blind_s or 0
        self.decided += (new := self.steps.decide(self.scene, self._lot))
        return new

    def finish(self, *doubts):
        """Returns what a restart would be told by the first camera."""
        self.decided += self.steps.finish(self._lot, *doubts)
        return self.memories()[0]

    def memories(self):
        outlets = {name: one.decision.outlet for one in self.decided for name in one.fruit.names}
        return [camera.belt.memory(outlets) for camera in self.steps.cameras]

    @property
    def tracks(self):
        return self.steps.cameras[0].belt._follower.tracker.tracks
