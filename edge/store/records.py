"""Lots and their fruit, in SQLite."""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime, timezone
from itertools import count
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from edge.errors import DamagedStoreError, InputError, NewerFormatError, StoreError
from edge.recipes import Recipe
from edge.settings.secrets import safe_source
from edge.store.schema import FIRST_FORMAT, FORMAT, statements_from
from edge.store.service_lock import service_runs
from edge.types import Decision, Origin

DATABASE_FILE = "records.sqlite"
MIN_FREE_BYTES = 200_000_000
# No record can be from before this program was. A board without a clock battery starts in 1970.
EARLIEST_UTC = "2026"
JSON_FIELDS = ("box", "attention_peak", "doubts")
# Kept to grade a fruit again, and not announced.
REPLAY_FIELDS = ("grade_chances", "grade_names", "damaged")

RESTORE = "Check the disk, and put a backup in their place with edge-grade restore."

Row = dict[str, Any]


def state_folder(configured: Path | None) -> Path:
    return configured or Path(os.environ.get("STATE_DIRECTORY") or user_state_path("edge-grade"))


def utc_now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


def fruit_row(decision: Decision, lot: int, run: int, lane: int, time_s: float) -> Row:
    origin = {"lot": lot, "run": run, "lane": lane, "decided_utc": utc_now()}
    for_replay = {
        "grade_chances": decision.grade_chances.astype("<f4").tobytes(),
        "grade_names": decision.grade_names and list(decision.grade_names),
        "damaged": decision.damaged,
    }
    return origin | {"time_s": round(time_s, 3)} | decision.as_json() | for_replay


def announced_part(row: Row) -> Row:
    return {name: value for name, value in row.items() if name not in REPLAY_FIELDS}


def as_announced(stored: Row) -> Row:
    return announced_part(stored) | {name: json.loads(stored[name]) for name in JSON_FIELDS}


def read_only(database: Path) -> sqlite3.Connection:
    """Without a log beside it nobody is writing, and SQLite need not make one to read."""
    quiet = not os.access(database.parent, os.W_OK) and not Path(f"{database}-wal").exists()
    address = f"{database.resolve().as_uri()}?mode=ro&immutable={int(quiet)}"
    return sqlite3.connect(address, timeout=30, uri=True, check_same_thread=False)


def free_name(stem: Path) -> Path:
    return next(path for number in count(1) if not (path := Path(f"{stem}-{number}")).exists())


def set_aside_if_damaged(folder: Path) -> Path | None:
    """Moves records that cannot be added to into a new folder, and returns that."""
    try:
        with closing(Records(folder)) as records:
            for table in ("lots", "runs", "fruit", "pictures"):
                records.rows(f"SELECT max(rowid) FROM {table}")
        return None
    except DamagedStoreError:
        (aside := free_name(folder / "damaged")).mkdir()
        for path in folder.glob(f"{DATABASE_FILE}*"):
            path.rename(aside / path.name)
        return aside


class Records:
    """One thread at a time may use it. Other threads and processes open their own."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / DATABASE_FILE
        with self._faults():
            writable = not self.path.exists() or all(
                os.access(p, os.W_OK) for p in (folder, self.path)
            )
            folder.mkdir(parents=True, exist_ok=True)
            self._db = (
                sqlite3.connect(self.path, timeout=30, check_same_thread=False)
                if writable
                else read_only(self.path)
            )
            if self._format() > FORMAT:
                raise NewerFormatError(
                    f"{self.path} is from a newer edge-grade. Upgrade to open it."
                )
            if 0 < self._format() < FIRST_FORMAT:
                raise StoreError(f"{self.path} is from before the first release. Move it away.")
            if writable:
                self._db.execute("PRAGMA journal_mode = WAL")
                # Without FULL, a power cut can take back what was already announced.
                self._db.execute("PRAGMA synchronous = FULL")
            if self._format() < FORMAT:
                self._migrate(in_a_copy=not writable)
            self._file = self.path.stat()

    def _migrate(self, *, in_a_copy: bool) -> None:
        if in_a_copy:
            with closing(self._db) as stored:
                self._db = sqlite3.connect("", check_same_thread=False)
                stored.backup(self._db)
        self._db.create_function("safe_source", 1, safe_source)
        # Or a password that is cleaned away would stay in the file.
        self._db.execute("PRAGMA secure_delete = ON")
        with self.writing():
            # Read again under the lock: another process may have been here first.
            for statement in statements_from(self._format()):
                self._db.execute(statement)
            self._db.execute(f"PRAGMA user_version = {FORMAT}")
        self._db.execute("PRAGMA wal_checkpoint(PASSIVE)")
        self._db.execute(f"PRAGMA query_only = {in_a_copy}")

    def verify(self) -> None:
        """Reads every table through, and raises if any is damaged."""
        if (found := next(self.tuples("PRAGMA quick_check(1)"))[0]) != "ok":
            raise DamagedStoreError(f"The records at {self.path} are damaged: {found}. {RESTORE}")

    def refuse_if_gone(self) -> None:
        """SQLite goes on writing to a file that was deleted or cut short, and keeps nothing."""
        before, now = self._file, self.path.stat() if self.path.exists() else None
        if not now or not os.path.samestat(before, now) or now.st_size < before.st_size:
            raise DamagedStoreError(
                f"{self.path} was deleted, replaced or cut short in mid-run. {RESTORE}"
            )
        self._file = now

    @classmethod
    def existing(cls, folder: Path) -> Records:
        if not (folder / DATABASE_FILE).exists():
            raise StoreError(f"Nothing has been recorded in {folder}. Check --state.")
        return cls(folder)

    def close(self) -> None:
        self._db.close()

    def rows(self, query: str, *values: object) -> list[Row]:
        with self._faults():
            cursor = self._db.execute(query, values)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def tuples(self, query: str, *values: object) -> Iterator[tuple[Any, ...]]:
        """A query's rows one by one, for more than should be held at once."""
        with self._faults():
            yield from self._db.execute(query, values)

    def all_tuples(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        with self._faults():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Queries inside it agree with each other, though the belt goes on."""
        with self._faults(), self._db:
            self._db.execute("BEGIN")
            yield

    def lots(
        self, latest: int = -1, among: Collection[int] | None = None, *, from_lot: int = 0
    ) -> list[Row]:
        query = """SELECT *, (SELECT count(*) FROM fruit WHERE lot = chosen.id) AS fruit
            FROM (SELECT * FROM lots WHERE id >= ?3
                AND (?1 IS NULL OR id IN (SELECT value FROM json_each(?1)))
                ORDER BY id DESC LIMIT ?2) AS chosen
            ORDER BY id"""
        numbers = None if among is None else json.dumps(list(among))
        return [self._as_lot(row) for row in self.rows(query, numbers, latest, from_lot)]

    def open_lots(self) -> list[Row]:
        return list(map(self._as_lot, self.rows("SELECT * FROM lots WHERE closed_utc IS NULL")))

    def latest_origin(self) -> Origin | None:
        """Whether the latest run on real fruit was a camera's or a recording's."""
        query = """SELECT json_extract(settings, '$.origin') AS origin FROM runs
            WHERE origin != 'simulator' ORDER BY id DESC LIMIT 1"""
        return next((row["origin"] for row in self.rows(query)), None)

    def lot(self, lot: int | None) -> Row:
        """A lot. Without a number, the latest that holds fruit or, failing that, the latest."""
        query = """SELECT * FROM lots WHERE id = ?1 OR ?1 IS NULL
            ORDER BY EXISTS (SELECT * FROM fruit WHERE lot = lots.id) DESC, id DESC LIMIT 1"""
        if not (found := self.rows(query, lot)):
            raise InputError(f"There is no lot {lot or 'yet'}. edge-grade lots lists them.")
        return self._as_lot(found[0])

    def fruit(self, fruit: int) -> Row:
        if not (found := self.rows("SELECT * FROM fruit WHERE id = ?", fruit)):
            raise InputError(f"There is no fruit {fruit}. A report's CSV gives each one's id.")
        return found[0]

    def current_lot(self, usual: Recipe, variety: str | None = None, *, simulated: bool) -> Row:
        """The open lot or a new one, marked as being graded into. Simulated fruit has its own.

        A lot that nobody opened ends when the configured recipe or variety changes.
        """

        def goes_on(lot: Row) -> bool:
            return not lot["automatic"] or (lot["recipe"], lot["variety"]) == (usual, variety)

        def suitable() -> Row | None:
            lots = (lot for lot in self.open_lots() if lot["simulated"] == simulated)
            return next(filter(goes_on, lots), None)

        if (lot := suitable()) and lot["grading"]:
            return lot
        with self.writing():
            details = {"automatic": True, "variety": variety}
            number = (
                lot["id"] if (lot := suitable()) else self._change_lot(usual, details, simulated)
            )
            self.change("UPDATE lots SET grading = 1 WHERE id = ?", number)
            return self.lot(number)

    def finish_lots(self, before: float, but: Collection[int] = ()) -> None:
        """Says that no more fruit will join the lots before this one."""
        statement = """UPDATE lots SET grading = 0
            WHERE grading AND id < ? AND id NOT IN (SELECT value FROM json_each(?))"""
        self.change(statement, before, json.dumps(list(but)))

    def open_lot(
        self, recipe: Recipe, details: Mapping[str, str | None], *, simulated: bool
    ) -> int:
        """Closes the open one in the same step, so that no fruit falls between them."""
        with self.writing():
            return self._change_lot(recipe, {**details, "automatic": False}, simulated)

    def close_lot(self, *, simulated: bool) -> int | None:
        with self.writing():
            return self._close_lot(simulated)

    def start_run(self, source: str, bundle: str, settings: dict[str, Any]) -> int:
        row = {"started_utc": utc_now(), "source": source, "bundle": bundle, "settings": settings}
        return self.add("runs", row)

    def add(self, table: str, row: Row) -> int:
        with self.writing():
            return self._insert(table, row)

    def change(self, statement: str, *values: object) -> int:
        """Returns how many rows it changed."""
        with self.writing():
            return self._db.execute(statement, values).rowcount

    def delete_lot(self, lot: int) -> int:
        """Returns its count of fruit. In steps, so that a running belt's records do not wait."""
        if not self.lot(lot)["closed_utc"]:
            raise InputError(f"Lot {lot} is open. Close it first.")
        if not self.lot(lot)["final"]:
            raise InputError(f"Lot {lot} still has fruit under the camera. Run the belt on first.")
        some, deleted = "SELECT id FROM fruit WHERE lot = ?1 ORDER BY id LIMIT 5000", 0
        cases = f"SELECT arbiter_case FROM fruit WHERE id IN ({some})"
        while True:
            with self.writing():
                self.change(f"DELETE FROM verdicts WHERE arbiter_case IN ({cases})", lot)
                for table in ("pictures", "corrections"):
                    self.change(f"DELETE FROM {table} WHERE fruit IN ({some})", lot)
                if not (gone := self.change(f"DELETE FROM fruit WHERE id IN ({some})", lot)):
                    self.change("DELETE FROM hand_checks WHERE lot = ?", lot)
                    self.change("DELETE FROM lots WHERE id = ?", lot)
                    return deleted
            deleted += gone
            time.sleep(0.01)

    def add_verdict(self, verdict: Row) -> None:
        """A case is asked again if the service stopped just after its answer. The first stands."""
        with self.writing():
            self._insert("verdicts", verdict, "OR IGNORE")

    def add_dropped_frames(self, lot: int, count: int) -> None:
        self.change("UPDATE lots SET dropped_frames = dropped_frames + ? WHERE id = ?", count, lot)

    def add_blind_time(self, lot: int, seconds: float) -> None:
        self.change("UPDATE lots SET blind_s = round(blind_s + ?, 2) WHERE id = ?", seconds, lot)

    def _as_lot(self, row: Row) -> Row:
        """A service that was killed has left its mark on its lots, and adds no more to them."""
        flags = {name: bool(row[name]) for name in ("simulated", "automatic")}
        final = bool(row["closed_utc"]) and not (row["grading"] and service_runs(self.path.parent))
        return row | flags | {"final": final, "recipe": Recipe.model_validate_json(row["recipe"])}

    def _change_lot(self, recipe: Recipe, details: Row, simulated: bool) -> int:
        self._close_lot(simulated)
        row = {"opened_utc": utc_now(), "simulated": simulated, "recipe": recipe.model_dump_json()}
        return self._insert("lots", row | details)

    def _close_lot(self, simulated: bool) -> int | None:
        is_open = "closed_utc IS NULL AND simulated = ?"
        (found,) = self.rows(f"SELECT max(id) AS id FROM lots WHERE {is_open}", simulated)
        self._db.execute(f"UPDATE lots SET closed_utc = ? WHERE {is_open}", (utc_now(), simulated))
        return int(found["id"]) if found["id"] else None

    def _format(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    def _insert(self, table: str, row: Row, on_conflict: str = "") -> int:
        values = [json.dumps(v) if isinstance(v, list | dict) else v for v in row.values()]
        places = ", ".join("?" * len(row))
        statement = f"INSERT {on_conflict} INTO {table} ({', '.join(row)}) VALUES ({places})"
        return self._db.execute(statement, values).lastrowid or 0

    @contextmanager
    def writing(self) -> Iterator[None]:
        """All of its changes or none. They are on disk when the outermost one ends."""
        if self._db.in_transaction:
            yield
            return
        with self._faults(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            # SQLite's other errors have classes of their own.
            if type(error) is sqlite3.DatabaseError:
                raise DamagedStoreError(
                    f"The records at {self.path} are damaged: {error}. {RESTORE}"
                ) from None
            fault = StoreError(
                f"Cannot use the records at {self.path}: {error}. Check the disk's space and "
                "the folder's permissions."
            )
            fault.disk_is_full = "disk is full" in str(error)
            raise fault from None


def lot_as_json(lot: Row) -> Row:
    shown = {name: value for name, value in lot.items() if name != "grading"}
    return shown | {"recipe": lot["recipe"].name}
