"""Holds routed fruit until its verdict or its deadline, and decides it once. Nothing else waits."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from edge.errors import EdgeError
from edge.language.arbiter import Arbiter, NoVerdict
from edge.language.question import Case, Verdict
from edge.system.health import Alarm, Health

log = logging.getLogger(__name__)

# The decision has to be made, and not only begun, by the deadline.
MARGIN_S = 0.1
IDLE_POLL_S = 0.5
MAX_PENDING = 500

# Takes the case's key, and its verdict if that came in time.
Decide = Callable[[str, Verdict | None], None]


@dataclass
class _Pending:
    case: Case
    deadline_s: float
    decide: Decide
    verdict: Verdict | NoVerdict | None = None


class Arbitration:
    """`keep_late` has to call its last argument once the verdict is safely stored."""

    def __init__(
        self,
        arbiter: Arbiter,
        keep_late: Callable[[str, Verdict, Callable[[], None]], None],
        health: Health,
    ) -> None:
        self._health = health
        self._arbiter, self._ledger, self._keep_late = arbiter, arbiter.ledger, keep_late
        self._changed = threading.Condition()
        self._pending: dict[str, _Pending] = {}
        self._unasked: deque[Case] = deque()
        self._in_flight: set[str] = set()
        self._closed = False
        self._fault: Exception | None = None
        self._timer = threading.Thread(target=self._decide_when_due, name="deadlines")

    def __enter__(self) -> Arbitration:
        self._timer.start()
        # Daemons, since a stop does not wait for a slow server. Their cases are on disk by then.
        for number in range(self._arbiter.config.concurrency):
            threading.Thread(
                target=self._ask, args=(number == 0,), name="arbiter", daemon=True
            ).start()
        return self

    def __exit__(self, *_: object) -> None:
        """Pending fruit still gets until its deadline."""
        with self._changed:
            self._changed.wait_for(lambda: not self._pending)
            self._closed = True
            self._changed.notify_all()
        self._timer.join()
        self.check()

    def check(self) -> None:
        why, remedy = self._arbiter.link.fault, "Unsure fruit goes to recheck meanwhile."
        self._health.set("arbiter", Alarm("link", f"No arbiter: {why}", remedy) if why else None)
        if self._fault:
            raise self._fault

    def submit(self, case: Case, within_s: float, decide: Decide, *, can_wait: bool) -> None:
        """A video file can wait for a free caller, and so loses no time to its own speed."""
        with self._changed:
            if can_wait:
                self._changed.wait_for(
                    lambda: len(self._pending) < self._arbiter.config.concurrency
                )
            hopeless = self._arbiter.link.paused or len(self._pending) >= MAX_PENDING
            deadline_s = time.monotonic() + (0 if hopeless else within_s - MARGIN_S)
            self._pending[case.key] = _Pending(case, deadline_s, decide)
            self._unasked.extend([] if hopeless else [case])
            self._changed.notify_all()

    def _decide_when_due(self) -> None:
        while due := self._next_due():
            for fruit in due:
                try:
                    fruit.decide(
                        fruit.case.key,
                        fruit.verdict if isinstance(fruit.verdict, Verdict) else None,
                    )
                except Exception as fault:  # noqa: BLE001 - raised again by check
                    self._fault = self._fault or fault
            for fruit in due:
                if fruit.verdict in (None, NoVerdict.TRY_LATER):
                    self._hold(fruit.case)

    def _next_due(self) -> list[_Pending]:
        """Taking a fruit out of `_pending` is what makes any later verdict late."""
        with self._changed:
            while not self._closed:
                now_s, waiting = time.monotonic(), self._pending.values()
                if due := [
                    fruit for fruit in waiting if fruit.verdict or fruit.deadline_s <= now_s
                ]:
                    for fruit in due:
                        del self._pending[fruit.case.key]
                    self._unasked = deque(c for c in self._unasked if c.key in self._pending)
                    self._changed.notify_all()
                    return due
                self._changed.wait(
                    min((fruit.deadline_s - now_s for fruit in waiting), default=None)
                )
        return []

    def _hold(self, case: Case) -> None:
        try:
            if self._ledger.hold(case, self._arbiter.config.waiting_cases):
                self._health.lose("arbiter_cases")
                if (dropped := self._health.losses["arbiter_cases"]).bit_count() == 1:
                    log.warning("The arbiter's queue is full: %d old cases dropped.", dropped)
        except EdgeError as error:
            log.error("A case cannot wait for the arbiter: %s", error)

    def _ask(self, also_old_cases: bool) -> None:
        """Only one caller takes old cases, so that the others stay free for fruit on the belt."""
        while not self._closed:
            case = None
            try:
                if case := self._next_case(also_old_cases):
                    self._deliver(case, self._arbiter.ask(case))
            except Exception:
                if not self._closed:
                    log.exception("Asking the arbiter failed.")
                    self._arbiter.link.failed("asking it failed; see the log.", at_once=True)
            finally:
                self._in_flight.discard(case.key if case else "")

    def _next_case(self, also_old_cases: bool) -> Case | None:
        case = None
        if also_old_cases and not self._unasked and not self._arbiter.link.paused:
            case = self._ledger.oldest_waiting(but=set(self._in_flight))
        with self._changed:
            if not case and self._changed.wait_for(lambda: self._unasked, IDLE_POLL_S):
                case = self._unasked.popleft()
            self._in_flight.update([case.key] if case else [])
        return case

    def _deliver(self, case: Case, verdict: Verdict | NoVerdict) -> None:
        with self._changed:
            if self._closed:
                return
            if fruit := self._pending.get(case.key):
                fruit.verdict = verdict
                self._changed.notify_all()
                return
        stored = threading.Event()
        if isinstance(verdict, Verdict):
            self._keep_late(case.key, verdict, stored.set)
        if verdict is NoVerdict.NEVER or (isinstance(verdict, Verdict) and stored.wait(5)):
            self._ledger.release(case.key)
