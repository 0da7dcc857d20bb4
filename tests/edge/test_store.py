import sqlite3
from contextlib import closing

import pytest

from edge.decision.judge import Judge
from edge.errors import InputError, NewerFormatError, StoreError
from edge.lots.corrections import correct_fruit
from edge.recipes import Recipe
from edge.settings.config import Config
from edge.store import pictures
from edge.store.recorder import Recorder
from edge.store.records import DATABASE_FILE, Records, fruit_row
from edge.store.service_lock import sole_service
from edge.system.health import Health
from tests.conftest import until
from tests.factories import evidence, manifest

USUAL = Recipe(name="usual")


@pytest.fixture
def records(tmp_path):
    with closing(Records(tmp_path)) as opened:
        yield opened


@pytest.fixture
def row(records):
    decision = Judge(manifest(), Config()).decide([evidence()])
    return fruit_row(
        decision,
        records.current_lot(USUAL, simulated=False)["id"],
        records.start_run("a", "b", {}),
        1,
        0,
    )


def test_fruit_is_announced_in_order_and_only_once_it_is_stored(records, row):
    stored_when_announced = []

    def announce(fruit):
        with closing(sqlite3.connect(records.path)) as other:
            found = other.execute("SELECT id FROM fruit WHERE id = ?", (fruit["id"],))
            stored_when_announced.extend(found.fetchone())

    with Recorder(records, announce, Health()) as recorder:
        for _ in range(50):
            recorder.add(row)
    assert stored_when_announced == list(range(1, 51))


def test_a_closed_pipe_costs_no_fruit_its_record(records, row):
    def announce(_):
        raise BrokenPipeError

    def record_all():
        with Recorder(records, announce, Health()) as recorder:
            for _ in range(20):
                recorder.add(row)

    with pytest.raises(BrokenPipeError):
        record_all()
    assert records.lots()[0]["fruit"] == 20


def test_an_open_lot_survives_a_restart_and_takes_no_simulated_fruit(tmp_path, records):
    real = records.open_lot(Recipe(name="own"), {"grower": "A"}, simulated=False)
    with closing(Records(tmp_path)) as restarted:
        assert restarted.current_lot(USUAL, simulated=True)["id"] != real
        assert restarted.current_lot(USUAL, simulated=False)["id"] == real


def test_a_lot_that_nobody_opened_ends_with_its_recipe(records):
    lots = [
        records.current_lot(r, simulated=False)["id"] for r in (USUAL, USUAL, Recipe(name="new"))
    ]
    assert lots == [1, 1, 2]


def test_newer_records_are_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE_FILE)) as newer:
        newer.execute("PRAGMA user_version = 99")
    before = (tmp_path / DATABASE_FILE).read_bytes()
    with pytest.raises(NewerFormatError, match="newer edge-grade"):
        Records(tmp_path)
    assert (tmp_path / DATABASE_FILE).read_bytes() == before


def test_another_file_in_the_records_place_is_named_and_kept(tmp_path):
    (tmp_path / DATABASE_FILE).write_text("notes" * 100)
    with pytest.raises(StoreError, match="not a database"):
        Records(tmp_path)
    assert (tmp_path / DATABASE_FILE).read_text() == "notes" * 100


def pictured(records, row, count, kind="unsure"):
    decision = Judge(manifest(), Config()).decide([evidence()])
    with records.writing():
        for _ in range(count):
            pictures.add_picture(records, records.add("fruit", row), row["lot"], kind, decision)


def kept(records):
    return [fruit for (fruit,) in records.tuples("SELECT fruit FROM pictures ORDER BY fruit")]


def test_a_lot_keeps_its_latest_pictures_and_every_corrected_one(records, row):
    pictured(records, row, 1, "reject")
    correct_fruit(records, 1, "Lime", None)
    pictured(records, row, 550, "reject")
    assert kept(records) == [1, *range(52, 552)]


def test_pictures_are_pruned_to_their_quota_by_order_and_not_by_the_clock(records, row):
    pictured(records, row, 10)
    pictured(records, row | {"decided_utc": "1970-01-01T00:00:09.000+00:00"}, 10)
    correct_fruit(records, 2, "Lime", None)
    ((each,),) = records.tuples("SELECT max(bytes) FROM pictures")
    assert pictures.prune_pictures(records, 20 * each) == 0
    assert pictures.prune_pictures(records, 5 * each) == 15
    assert (kept(records), records.lots()[0]["fruit"]) == ([2, 17, 18, 19, 20], 20)


def test_on_a_full_database_pictures_go_before_any_record(records, row):
    pictured(records, row, 300)
    ((pages,),) = records.tuples("PRAGMA page_count")
    records.rows(f"PRAGMA max_page_count = {pages}")
    announced = []
    with Recorder(records, announced.append, Health()) as recorder:
        for _ in range(500):
            recorder.add(row)
    assert [fruit["id"] for fruit in announced] == list(range(301, 801))
    assert 0 < len(kept(records)) < 300


def test_what_the_disk_refuses_waits_within_a_bound_and_the_loss_is_told(records, row, monkeypatch):
    monkeypatch.setattr("edge.store.recorder.MAX_WAITING", 50)
    records._db.execute("PRAGMA query_only = 1")
    health, announced = Health(), []

    def record_through_an_outage():
        with Recorder(records, announced.append, health) as recorder:
            for _ in range(60):
                recorder.add(row)
            until(lambda: any("wait in memory" in alarm.fault for alarm in health.alarms()))
            assert not announced
            records._db.execute("PRAGMA query_only = 0")
            until(lambda: len(announced) == 50)

    with pytest.raises(StoreError, match="10 fruit were sorted but not recorded"):
        record_through_an_outage()


def test_a_closed_lot_is_deleted_whole_and_no_other(records, row):
    pictured(records, row, 3)
    correct_fruit(records, 1, "Lime", None)
    with pytest.raises(InputError, match="is open"):
        records.delete_lot(1)
    pictured(records, row | {"lot": records.open_lot(USUAL, {}, simulated=False)}, 2)
    assert records.delete_lot(1) == 3
    assert [(lot["id"], lot["fruit"]) for lot in records.lots()] == [(2, 2)]
    assert (kept(records), records.rows("PRAGMA foreign_key_check")) == ([4, 5], [])


def test_a_commit_is_on_the_disk_before_it_returns(records):
    assert records.rows("PRAGMA synchronous") == [{"synchronous": 2}]
    assert records.rows("PRAGMA journal_mode") == [{"journal_mode": "wal"}]


def test_a_closed_lot_is_final_once_the_service_says_so_or_is_gone(records, tmp_path):
    with sole_service(tmp_path):
        first, second = (
            (records.current_lot(USUAL, simulated=False), records.close_lot(simulated=False))[1]
            for _ in range(2)
        )
        records.finish_lots(before=second + 1, but={second})
        assert [records.lot(lot)["final"] for lot in (first, second)] == [True, False]
    assert records.lot(second)["final"]
