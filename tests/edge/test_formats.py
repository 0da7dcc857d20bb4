"""What earlier versions stored. Never change a fixture: add one for each new format."""

import csv
import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge.files import packed, unpacked
from edge.media.pictures import write_picture
from edge.runtime import manifest
from edge.store import schema
from edge.store.records import DATABASE_FILE, Records

FIXTURES = Path(__file__).parents[1] / "fixtures"


def tables(folder):
    with closing(sqlite3.connect(folder / DATABASE_FILE)) as db:
        db.row_factory = sqlite3.Row
        names = [
            row["name"] for row in db.execute("SELECT * FROM sqlite_master WHERE type = 'table'")
        ]
        return {name: list(map(dict, db.execute(f"SELECT * FROM {name}"))) for name in names}


@pytest.mark.parametrize("version", range(schema.FIRST_FORMAT, schema.FORMAT + 1))
def test_records_of_every_format_open_whole_and_go_on(commands, version):
    state = shutil.copytree(FIXTURES / f"state-{version}", commands.folder / "state")
    before = tables(state)
    Records(state).close()
    after = tables(state)
    for name, rows in before.items():
        assert all(old.items() <= new.items() for old, new in zip(rows, after[name], strict=True))
    text = commands.run("edge-grade", "report", "--format", "csv").stdout
    outlets = [row["outlet"] for row in csv.DictReader(io.StringIO(text))]
    assert outlets == [row["outlet"] for row in before["fruit"]]
    (commands.folder / "short.yaml").write_text(
        "simulator: {fruit: 2, step_diameters: 1, stops: no}"
    )
    assert [one["id"] for one in commands.json_lines("run", "--config", "short.yaml")] == [7, 8]


def test_new_records_have_the_columns_of_migrated_ones(tmp_path):
    def columns(folder):
        with closing(Records(folder)) as records:
            query = """SELECT m.name, c.name, c.type, c.dflt_value
                FROM sqlite_master AS m LEFT JOIN pragma_table_info(m.name) AS c"""
            return set(records.tuples(query))

    assert columns(tmp_path) == columns(shutil.copytree(FIXTURES / "state-4", tmp_path / "old"))


@pytest.mark.parametrize("version", range(1, manifest.FORMAT + 1))
def test_a_bundle_of_every_format_grades(commands, version):
    orange = cv2.circle(np.zeros((80, 80, 3), np.uint8), (40, 40), 39, (20, 130, 250), cv2.FILLED)
    write_picture(commands.folder / "a.png", orange)
    bundle = FIXTURES / f"bundle-{version}"
    (line,) = commands.json_lines("image", "a.png", "--whole", "--bundle", bundle)
    (fruit,) = line["fruits"]
    assert (fruit["variety"], fruit["ripeness"], fruit["outlet"]) == ("Orange", "ripe", "good")


def test_a_newer_bundle_is_refused_untouched_by_every_command(commands):
    bundle = shutil.copytree(FIXTURES / "bundle-1", commands.folder / "bundle")
    content = json.loads((bundle / "manifest.json").read_text()) | {"format": manifest.FORMAT + 1}
    (bundle / "manifest.json").write_text(json.dumps(content))
    before = {path.name: path.read_bytes() for path in bundle.iterdir()}
    for command in (
        ("edge-grade", "run", "--bundle", bundle),
        ("edge-export", "--refresh", "--out", bundle),
        ("edge-export", "--target", "cpu", "--out", bundle),
    ):
        assert "Upgrade edge-grade" in commands.run(*command, fails=True).stderr
    assert {path.name: path.read_bytes() for path in bundle.glob("[!.]*")} == before


def test_a_bundle_s_arrays_are_never_unpickled():
    with pytest.raises(ValueError, match="pickle"):
        unpacked(packed({"names": np.array([print], object)}))
