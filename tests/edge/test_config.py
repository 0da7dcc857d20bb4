from pathlib import Path

import pytest
import yaml

from edge.errors import ConfigError
from edge.settings.config import Config, load_config
from edge.settings.secrets import safe_source

DOCUMENTED = Path(__file__).parents[2] / "config.yaml"


def test_config_yaml_gives_every_setting_at_its_default():
    assert yaml.safe_load(DOCUMENTED.read_text()) == Config().model_dump(mode="json")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("belt:\n  veiws: 3", "belt: unknown key 'veiws'; did you mean views"),
        ("colour: red", "unknown key 'colour'"),
        ("belt:\n  views: many", "belt.views"),
        ("belt:\n  views: yes", "belt.views"),
        ("belt:\n  direction: sideways", "belt.direction.*'auto', 'right'.*sideways"),
        ("decision:\n  min_gap: 20", "decision.min_gap.*20"),
        ("decision:\n  min_gap: 0,2", "decision.min_gap.*0,2"),
        ("camera:\n  fps: .nan", "camera.fps"),
        ("detector:\n  side_px: 500", "detector.side_px.*multiple of 32"),
        ("source: 0\nsource: 1", "line 2: 'source' is given twice"),
        ("belt:\n\tviews: 3", "line 2"),
        ("- source", "dictionary"),
        ("state: ~nobodyxx/a", "no home folder ~nobodyxx"),
        ("console: {enabled: !!bool a}", "console.enabled"),
        ("sorter: {outlets: {a: 1, b: 01}}", "two outlets have one number"),
        ('sorter: {outlets: {"a\\e[2J": 1}}', "cannot be shown"),
        ("belt:\n  views:\N{NO-BREAK SPACE}3", "Line 2 has a no-break space"),
    ],
)
def test_a_fault_is_refused_by_name(tmp_path, text, named):
    (tmp_path / "line.yaml").write_text(text)
    with pytest.raises(ConfigError, match=f"line.yaml.*{named}"):
        load_config(tmp_path / "line.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_a_windows_editor_reads_the_same(tmp_path, encoding):
    (tmp_path / "line.yaml").write_bytes("source: 0\r\nstate: Äpfel\r\nbelt:\r\n".encode(encoding))
    assert load_config(tmp_path / "line.yaml") == Config(source="0", state=Path("Äpfel"))


def test_a_scalar_is_read_as_its_setting_s_type(tmp_path):
    gates = "view_mm: 0900, gates: [{outlets: [1.10, no], distance_mm: 0700}]"
    sorter = f"sorter: {{{gates}, outlets: {{1.10: 010, 1.1: 8}}}}"
    (tmp_path / "line.yaml").write_text(f"belt: {{direction: up}}\n{sorter}")
    sorter = load_config(tmp_path / "line.yaml").sorter
    assert (sorter.view_mm, sorter.gates[0].distance_mm) == (900, 700)
    assert (sorter.gates[0].outlets, sorter.outlets) == (("1.10", "no"), {"1.10": 10, "1.1": 8})


def test_an_empty_file_gives_the_defaults(tmp_path):
    (tmp_path / "line.yaml").write_text("# nothing yet\n")
    assert load_config(tmp_path / "line.yaml") == Config()


def test_a_home_folder_may_be_written_with_a_tilde(tmp_path):
    (tmp_path / "line.yaml").write_text("state: ~/records")
    assert load_config(tmp_path / "line.yaml").state == Path.home() / "records"


def test_options_win_over_the_file_only_where_given(tmp_path):
    (tmp_path / "line.yaml").write_text("source: a.mp4\nsimulator: {lanes: 2, fruit: 5}")
    config = load_config(tmp_path / "line.yaml", source=None, simulator={"fruit": 0, "lanes": None})
    assert (config.source, config.simulator.lanes, config.simulator.fruit) == ("a.mp4", 2, 0)


def test_a_broken_line_s_password_is_not_echoed(tmp_path):
    (tmp_path / "line.yaml").write_text('source: "rtsp://admin:hunter2@camera/1')
    with pytest.raises(ConfigError) as refusal:
        load_config(tmp_path / "line.yaml")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("rtsp://admin:p@ss word@camera:554/1", "rtsp://camera:554"),
        ("rtsp://admin:p@ss/w@camera:554/1", "rtsp://..."),
        ("rtsp://admin:pa/ss", "rtsp://..."),
        ("http://camera/video?loginuse=admin&loginpas=X", "http://camera"),
        ("http://[::1]:81/admin/X/video?p=X", "http://[::1]:81"),
        ("rtspsrc location=rtsp://camera user-pw = X ! appsink", "rtspsrc ..."),
        ("belt.mp4", "belt.mp4"),
    ],
)
def test_secrets_are_hidden(source, shown):
    assert safe_source(source) == shown
