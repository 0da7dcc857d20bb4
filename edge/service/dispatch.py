"""Takes each decided fruit to its end: the arbiter if need be, the sorter, the record."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from weakref import WeakKeyDictionary

from edge.belt.scene import Fruit
from edge.grading.cases import case_of
from edge.language.arbiter import Arbiter
from edge.language.question import Verdict
from edge.outputs.sorter import Sorter
from edge.service.arbitration import Arbitration
from edge.service.deciding import DecidedFruit
from edge.service.precedents import Precedents
from edge.status.station import Station
from edge.store.pictures import Kind, kind_of_fruit
from edge.store.recorder import Recorder
from edge.store.records import Row, fruit_row, utc_now
from edge.types import Decision

# Of fruit that passes, a sample is pictured: it may be wrong too, or a variety to teach.
SAMPLE_EVERY_S = 1
# Of each lot, so many of the first are all pictured.
ALL_PICTURED = 200


class Dispatcher:
    """Owns each fruit's final decision. The arbiter's thread gives those that waited for it."""

    def __init__(
        self,
        station: Station,
        run: int,
        recorder: Recorder,
        arbiter: Arbiter | None,
        sorter: Sorter | None,
        with_verdict: Callable[[DecidedFruit, str | None], DecidedFruit],
    ) -> None:
        self._station, self._run, self._with_verdict = station, run, with_verdict
        self._recorder, self._sorter, self._held = recorder, sorter, ExitStack()
        self._arbitration = arbiter and Arbitration(arbiter, self._keep_verdict, station.health)
        self._lock, self._next_sample_s = threading.Lock(), 0.0
        self._precedents, self._passed = Precedents(), Counter[int]()
        self._waiting: dict[Fruit, DecidedFruit] = {}
        # For as long as the belt remembers the fruit.
        self._sent: WeakKeyDictionary[Fruit, Decision] = WeakKeyDictionary()

    def __enter__(self) -> Dispatcher:
        if self._arbitration:
            self._held.enter_context(self._arbitration)
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def check(self) -> None:
        """Raises what has gone wrong on another thread."""
        self._recorder.check()
        if self._arbitration:
            self._arbitration.check()

    def decision_on(self, fruit: Fruit) -> tuple[Decision, bool] | None:
        """The fruit's decision, and whether that is final or still waits for the arbiter."""
        with self._lock:
            waiting, sent = self._waiting.get(fruit), self._sent.get(fruit)
        return (waiting.decision, False) if waiting else (sent, True) if sent else None

    def outlets(self) -> dict[Fruit, str]:
        with self._lock:
            return {fruit: decision.outlet for fruit, decision in self._sent.items()}

    def lots_waiting(self) -> set[int]:
        """The lots with fruit that waits for the arbiter. All other is with the recorder."""
        with self._lock:
            return {decided.fruit.lot.id for decided in self._waiting.values()}

    def dispatch(
        self, decided: DecidedFruit, time_s: float, seen_s: float, within_s: float
    ) -> None:
        """`time_s` is for the record. `seen_s` is its last frame's, on the monotonic clock."""
        if self._sorter:
            self._sorter.expect(decided.fruit.place)
        if not (self._arbitration and decided.decision.route == "unsure"):
            self._send(decided, time_s, None, time.monotonic() - seen_s)
            return
        case = case_of(self._station.grader, decided.fruit.evidence, decided.fruit.lot.terms)
        looks = self._station.grader.judge.varieties.looks(decided.fruit.evidence)
        if looks is not None and self._station.config.arbiter.reuse_verdicts:
            if precedent := self._precedents.settling(case, decided.fruit.lot.id, looks):
                self._send(self._with_verdict(decided, precedent[1]), time_s, precedent[0], None)
                return
            self._precedents.note_case(case, decided.fruit.lot.id, looks)
        with self._lock:
            self._waiting |= dict.fromkeys(decided.fruit.names, decided)
        self._arbitration.submit(
            case,
            within_s,
            partial(self._send_arbitrated, decided, time_s),
            can_wait=not (self._station.source.live or self._sorter),
        )

    def _send_arbitrated(
        self, decided: DecidedFruit, time_s: float, case: str, verdict: Verdict | None
    ) -> None:
        try:
            if verdict:
                self._keep_verdict(case, verdict)
                decided = self._with_verdict(decided, verdict.variety)
        finally:
            self._send(decided, time_s, case, None)

    def _send(
        self, decided: DecidedFruit, time_s: float, case: str | None, delay_s: float | None
    ) -> None:
        decision, lot = decided.decision, decided.fruit.lot
        if self._sorter:
            decision = self._sorter.send(decided.fruit.place, decision, lot.id, lot.recipe)
        row = fruit_row(decision, lot.id, self._run, decided.fruit.place.lane, time_s)
        with self._lock:
            kind = self._worth_a_picture(row, time_s)
            self._recorder.add(row | {"arbiter_case": case}, (kind, decision) if kind else None)
            for name in decided.fruit.names:
                self._waiting.pop(name, None)
                self._sent[name] = decision
        self._station.teacher.offer(decision)
        self._station.tally.note_fruit(decision.outlet, delay_s)

    def _worth_a_picture(self, row: Row, time_s: float) -> Kind | None:
        if (kind := kind_of_fruit(row)) != "passed":
            return kind
        self._passed[row["lot"]] += 1
        if time_s < self._next_sample_s and self._passed[row["lot"]] > ALL_PICTURED:
            return None
        self._next_sample_s = time_s + SAMPLE_EVERY_S
        return kind

    def _keep_verdict(
        self, case: str, verdict: Verdict, late_one_stored: Callable[[], None] | None = None
    ) -> None:
        self._precedents.note_verdict(case, verdict.variety)
        row = {"arbiter_case": case, "answered_utc": utc_now(), "late": bool(late_one_stored)}
        row |= {"model": self._station.config.arbiter.model} | dict(verdict)
        self._recorder.write(lambda records: records.add_verdict(row), late_one_stored)
