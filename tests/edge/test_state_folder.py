"""Whatever befalls the state folder, nothing is lost unnoticed, and the line comes up."""

import os
import shutil
import sqlite3
import subprocess
import threading
from contextlib import closing

import numpy as np
import pytest

from edge.errors import StoreError
from edge.media.pictures import write_picture
from edge.recipes import Recipe
from edge.service.announcing import announcing
from edge.store.records import DATABASE_FILE, Records
from edge.store.scale import Scale, save_scale
from edge.system.health import Health
from tests.conftest import REPOSITORY
from tests.station import network_camera, serving

RELEASED = REPOSITORY / "tests" / "fixtures" / "state-4"
SCALE = Scale(ball_mm=70, ball_px=50, frame_wh=(640, 360), calibrated_utc="then")


@pytest.fixture
def state(commands):
    return shutil.copytree(RELEASED, commands.folder / "state")


@pytest.mark.parametrize("harm", [os.remove, lambda path: os.truncate(path, 0)])
def test_records_that_vanish_in_mid_run_end_it_with_the_cause(commands, state, harm):
    with serving(commands) as service:
        service.until_more_fruit()
        harm(state / DATABASE_FILE)
        assert service.wait(20) == 1
    assert "edge-grade restore" in service.log[-1]


def test_a_reader_that_stalls_holds_nothing_up(monkeypatch, caplog):
    monkeypatch.setattr("edge.service.announcing.PATIENCE_S", 0)
    reading, stop = threading.Event(), threading.Event()
    with announcing(lambda _: reading.wait(), Health(), stop) as announce:
        for number in range(500):
            announce({"id": number})
        stop.set()
    reading.set()
    assert "are in the records, but were not printed" in caplog.text


def test_a_closed_standard_output_is_no_fault(commands):
    (commands.folder / "a.yaml").write_text("simulator: {fruit: 2, step_diameters: 1, stops: no}")
    run = ["sh", "-c", '"$0" run --config a.yaml >&-', commands.bin_folder / "edge-grade"]
    subprocess.run(run, cwd=commands.folder, env=commands.environment, check=True)
    assert commands.json_lines("lots")[0]["fruit"] == 2


def test_damage_is_named_by_check_and_set_aside_by_a_start(commands, state):
    Records(state).close()
    with closing(sqlite3.connect(state / DATABASE_FILE)) as db:
        ((page,),) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'fruit'")
    with (state / DATABASE_FILE).open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    assert "are damaged" in commands.run("edge-grade", "check", fails=True).stdout
    with serving(commands) as service:
        service.until_alarm("The records were damaged")
        service.until_more_fruit()
    assert (state / "damaged-1" / DATABASE_FILE).exists()


def test_a_backup_made_while_grading_restores_all_and_keeps_what_it_replaces(commands, state):
    (state / "recipes").mkdir()
    (state / "recipes" / "own.yaml").write_text("name: own")
    with serving(commands) as service:
        service.until_more_fruit()
        recorded = service.fruit[-1]["id"]
        commands.run("edge-grade", "backup", "line.zip")
        assert "Stop it" in commands.run("edge-grade", "restore", "line.zip", fails=True).stderr
    assert "there already" in commands.run("edge-grade", "backup", "line.zip", fails=True).stderr
    (commands.folder / "cut.zip").write_bytes((commands.folder / "line.zip").read_bytes()[:-99])
    assert "no whole backup" in commands.run("edge-grade", "restore", "cut.zip", fails=True).stderr
    shutil.rmtree(state / "gallery")
    assert "before-restore-1" in commands.run("edge-grade", "restore", "line.zip").stdout
    assert sum(lot["fruit"] for lot in commands.json_lines("lots")) >= recorded
    kept = (
        "recipes/own.yaml",
        "gallery/Drawn",
        "scale-simulator.json",
        f"before-restore-1/{DATABASE_FILE}",
    )
    assert all((state / name).exists() for name in kept)


@pytest.mark.parametrize("migrated", [False, True])
def test_a_folder_that_cannot_be_written_is_read_and_left_as_it_is(state, monkeypatch, migrated):
    if migrated:
        Records(state).close()
    before = {path.name: path.read_bytes() for path in state.glob("*.*")}
    # Root may write anywhere.
    monkeypatch.setattr(os, "access", lambda *_: False)
    with closing(Records(state)) as records:
        assert sum(lot["fruit"] for lot in records.lots()) == 6
        with pytest.raises(StoreError, match="readonly"):
            records.open_lot(Recipe(name="a"), {}, simulated=False)
    assert {path.name: path.read_bytes() for path in state.glob("*.*")} == before


def test_a_password_that_an_earlier_release_stored_is_cleaned_away(state):
    with closing(sqlite3.connect(state / DATABASE_FILE)) as db, db:
        db.execute("UPDATE runs SET source = 'http://camera/v?loginuse=admin&loginpas=hunter2'")
    with closing(Records(state)) as records:
        assert {run["source"] for run in records.rows("SELECT * FROM runs")} == {"http://camera"}
    assert b"hunter2" not in (state / DATABASE_FILE).read_bytes()


def test_what_would_leave_a_lot_unsortable_is_refused_where_it_is_done(commands, state):
    (commands.folder / "own.yaml").write_text("{name: own, rules: [{variety: Drawn, outlet: a}]}")
    commands.run("edge-grade", "lot", "open", "--recipe", "own.yaml")
    assert (
        "no longer know Drawn"
        in commands.run("edge-grade", "teach", "drawn", "--forget", fails=True).stderr
    )
    save_scale(state, SCALE, "recording")
    (commands.folder / "camera.yaml").write_text("source: csi:0")
    opening = ("edge-grade", "lot", "open", "--recipe", "eu-oranges")
    assert "not calibrated" in commands.run(*opening, "--config", "camera.yaml", fails=True).stderr
    commands.run(*opening)


def test_a_line_whose_lot_cannot_be_sorted_starts_and_is_mended_from_the_console(commands, state):
    save_scale(state, SCALE, "recording")
    commands.run("edge-grade", "lot", "open", "--recipe", "eu-oranges")
    (state / "scale-camera.json").write_text("{")
    with (
        network_camera() as camera,
        serving(commands, "--bundle", "starter", source=camera.url) as service,
    ):
        assert not service.until_alarm("cannot be sorted by its recipe")["ready"]
        service.until_alarm("calibration cannot be read")
        assert service.http.post("/api/lots", json={"recipe": "by-grade"}).is_success
        service.until_ready()


def test_a_picture_too_long_for_a_jpeg_still_gets_its_overlay(commands):
    write_picture(commands.folder / "long.png", np.zeros((66_000, 100, 3), np.uint8))
    commands.run("edge-grade", "image", "long.png", "--bundle", "starter", "--out", "out")
    assert (commands.folder / "out" / "long.graded.jpg").stat().st_size > 1000
