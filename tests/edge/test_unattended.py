"""Kills, a full disk, a wrong clock and the network. The runs marked long are the full size."""

import json
import sqlite3
import subprocess
import threading
import time
from contextlib import closing
from datetime import datetime, timezone
from types import SimpleNamespace

import numpy as np
import pytest

from edge.service import startup
from edge.settings.config import Config
from edge.store import records
from tests.conftest import needs, until
from tests.network import connections_of
from tests.station import SMALL, serving

DENSE = {"fruit": 50_000, "step_diameters": 0.8, "spacing_diameters": 1.8, "stops": False}


def stored(state):
    with closing(sqlite3.connect(state / "records.sqlite")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
        return db.execute("SELECT id, run, time_s, box FROM fruit ORDER BY id").fetchall()


def as_stored(fruit):
    return [(one["id"], one["run"], one["time_s"], json.dumps(one["box"])) for one in fruit]


@pytest.mark.parametrize("kills", [3, pytest.param(100, marks=pytest.mark.long)])
def test_kills_lose_no_announced_fruit_and_double_none(commands, kills):
    rng, announced = np.random.default_rng(kills), []
    for kill in range(kills):
        belt = {"camera": SMALL | {"fps": 200}, "simulator": DENSE | {"seed": kill}}
        with serving(commands, **belt) as running:
            # A third of them come during start-up, the first of all into a new database.
            if kill % 3:
                running.until_more_fruit(1)
            time.sleep(rng.uniform(0, 2))
        announced += as_stored(running.fruit)
    rows = stored(commands.folder / "state")
    assert len(set(announced)) == len(announced) > 0
    assert set(announced) <= set(rows)
    assert len({row[1:] for row in rows}) == len(rows)
    assert len(commands.json_lines("lots")) == 1
    print(f"\n{kills} kills: {len(announced)} fruit announced, {len(rows)} stored")


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk]).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with pytest.raises(OSError, match="No space"), (disk / "filler").open("ab", 0) as filler:  # noqa: PT012
        while True:
            filler.write(bytes(4096))


def decided(running):
    return sum(value for name, value in running.metrics().items() if name.startswith("fruit_total"))


def test_on_a_full_disk_sorting_goes_on_and_the_records_catch_up(commands, small_disk):
    with serving(commands, state=str(small_disk), simulator=DENSE) as running:
        running.until_alarm("no new pictures")
        running.until_more_fruit()
        fill(small_disk)
        running.until_alarm("wait in memory")
        before = decided(running)
        until(lambda: decided(running) > before + 20 and running.health()["ready"])
        assert running.http.get("/api/status").is_success
        (small_disk / "filler").unlink()
        until(lambda: "wait in memory" not in str(running.health()))
        running.stop()
    assert f"Graded {len(running.fruit)} " in "".join(running.log)
    assert stored(small_disk) == as_stored(running.fruit)
    fill(small_disk)
    with serving(commands, state=str(small_disk), simulator=DENSE) as restarted:
        restarted.until_more_fruit()


def test_a_jump_to_1970_harms_no_order_or_deadline_and_is_flagged(
    commands, belt_video, monkeypatch
):
    fruit = []

    def now(zone):
        return datetime(1970 if 5 <= len(fruit) < 12 else 2027, 1, 1, tzinfo=timezone.utc)

    monkeypatch.setattr(records, "datetime", SimpleNamespace(now=now))
    config = Config(source=str(belt_video), console={"enabled": False})
    startup.serve(config, fruit.append, threading.Event(), startup.RunOptions())
    assert [one["id"] for one in fruit] == list(range(1, 25))
    assert [one["time_s"] for one in fruit] == sorted(one["time_s"] for one in fruit)
    assert not any("late" in one["doubts"] for one in fruit)
    wrong = sum(one["decided_utc"].startswith("1970") for one in fruit)
    assert wrong > 0
    assert f"The clock was wrong for {wrong} fruit" in commands.run("edge-grade", "report").stdout


@needs("strace")
def test_by_default_nothing_is_connected_to_and_nothing_is_left_at_home(commands, belt_video):
    (commands.folder / "exact.yaml").write_text("cpu: onnxruntime")
    for command in (
        ("edge-grade", "run", "--source", belt_video),
        ("edge-grade", "check", "--config", "exact.yaml"),
        ("edge-grade", "report"),
        ("edge-export", "--target", "jetson", "--from", "starter", "--out", "bundle"),
    ):
        assert connections_of(commands, *command) == []
    assert list((commands.folder / "home").iterdir()) == []
