"""Takes each fruit that has passed to its end: the arbiter if need be, the sorter, the record."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from edge.arbitration import Arbitration, case_of
from edge.language.arbiter import Arbiter
from edge.language.question import Verdict
from edge.line import Passed, decision_on
from edge.outputs.sorter import Sorter
from edge.station import Station
from edge.store.pictures import Kind
from edge.store.recorder import Recorder
from edge.store.records import fruit_row, utc_now
from edge.types import RECHECK, Decision

# Of fruit that passes, a sample is pictured: it may be wrong too, or a variety to teach.
SAMPLE_EVERY_S = 1


class Settler:
    def __init__(
        self,
        station: Station,
        run: int,
        recorder: Recorder,
        arbiter: Arbiter | None,
        sorter: Sorter | None,
    ) -> None:
        self._station, self._grader, self._run = station, station.grader, run
        self._recorder, self.sorter, self._held = recorder, sorter, ExitStack()
        self._arbitration = arbiter and Arbitration(arbiter, self._keep_verdict, station.health)
        self._drops_recorded, self._next_sample_s = 0, 0.0

    def __enter__(self) -> Settler:
        if self._arbitration:
            self._held.enter_context(self._arbitration)
        return self

    def __exit__(self, *_: object) -> None:
        self.record_drops()
        self._held.close()

    def check(self) -> None:
        """Raises what has gone wrong on another thread."""
        self._recorder.check()
        if self._arbitration:
            self._arbitration.check()

    def settle(self, passed: Passed, time_s: float, seen_s: float, within_s: float) -> None:
        """`time_s` is for the record. `seen_s` is its last frame's, on the monotonic clock."""
        if self.sorter:
            self.sorter.expect(passed.place)
        if not (self._arbitration and passed.decision.route == "unsure"):
            self._send(passed, time_s, None, time.monotonic() - seen_s)
            return
        passed.awaits_verdict = True
        self._arbitration.submit(
            case_of(self._grader, passed.evidence, passed.orders.terms),
            within_s,
            partial(self._send_arbitrated, passed, time_s),
            can_wait=not (self._station.source.live or self.sorter),
        )

    def record_drops(self) -> None:
        lot, dropped = self._station.orders.current.lot, self._station.health.losses["frames"]
        if new := dropped - self._drops_recorded:
            self._drops_recorded = dropped
            self._recorder.write(lambda records: records.add_dropped_frames(lot, new))

    def _send_arbitrated(
        self, passed: Passed, time_s: float, case: str, verdict: Verdict | None
    ) -> None:
        try:
            if verdict:
                self._keep_verdict(case, verdict)
                passed.decision = decision_on(
                    self._grader, passed.evidence, passed.doubts, passed.orders, verdict.variety
                )
        finally:
            passed.awaits_verdict = False
            self._send(passed, time_s, case, None)

    def _send(self, passed: Passed, time_s: float, case: str | None, delay_s: float | None) -> None:
        decision, orders = passed.decision, passed.orders
        if self.sorter:
            self.sorter.send(passed.place, decision, orders.lot, orders.recipe)
        row = fruit_row(decision, orders.lot, self._run, passed.place.lane, time_s)
        kind = self._worth_a_picture(decision, time_s)
        self._recorder.add(row | {"arbiter_case": case}, (kind, decision) if kind else None)
        self._station.tally.note_fruit(decision.outlet, delay_s)
        # It stays known for as long as a reversal might bring it back; its views need not.
        passed.evidence = []

    def _worth_a_picture(self, decision: Decision, time_s: float) -> Kind | None:
        if decision.outlet == RECHECK:
            return "unsure"
        if decision.counted_as == self._grader.bundle.manifest.grades[-1]:
            return "reject"
        if time_s < self._next_sample_s:
            return None
        self._next_sample_s = time_s + SAMPLE_EVERY_S
        return "passed"

    def _keep_verdict(
        self, case: str, verdict: Verdict, late_one_stored: Callable[[], None] | None = None
    ) -> None:
        row = {"arbiter_case": case, "answered_utc": utc_now(), "late": bool(late_one_stored)}
        row |= {"model": self._grader.config.arbiter.model} | dict(verdict)
        self._recorder.write(lambda records: records.add_verdict(row), late_one_stored)
