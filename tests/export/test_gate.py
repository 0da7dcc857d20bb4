"""What follows from an engine that is wrong, stale or unchecked, shown on a stand-in GPU."""

import json
import re
import shlex
import shutil
import signal

import pytest

from edge.media.pictures import as_jpeg
from edge.parity.samples import simulated_samples
from edge.runtime.bundle import MANIFEST_FILE, Bundle, sealed
from tests.conftest import REPOSITORY, Commands
from tests.station import serving

pytestmark = pytest.mark.heavy

EXPORT = ("edge-export", "--target", "cuda", "--from", "starter", "--out", "bundle")
CHECK = ("edge-grade", "check", "--bundle", "bundle")


def on_stand_in(folder):
    commands = Commands(folder)
    commands.environment["PYTHONPATH"] = str(REPOSITORY / "tests" / "stand_in_gpu")
    # Proving each graph would take the CPU most of these tests' time.
    commands.environment["STAND_IN_GRAPHS"] = "refused"
    return commands


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    commands = on_stand_in(tmp_path_factory.mktemp("gate"))
    commands.run(*EXPORT)
    return commands.folder / "bundle"


@pytest.fixture
def commands(tmp_path, exported):
    shutil.copytree(exported, tmp_path / "bundle")
    return on_stand_in(tmp_path)


def manifest_of(commands):
    return Bundle.open(commands.folder / "bundle").manifest


def mark_grade_unchecked(commands):
    manifest = manifest_of(commands)
    engine = manifest.grader.engine.model_copy(update={"parity": None})
    grader = manifest.grader.model_copy(update={"engine": engine})
    content = sealed(manifest.model_copy(update={"grader": grader}))
    (commands.folder / "bundle" / MANIFEST_FILE).write_bytes(content)
    shutil.rmtree(commands.folder / "bundle" / ".export")


def test_sound_engines_pass_count_a_belt_and_exit_cleanly(commands, belt_video):
    engines = [model.engine for model in manifest_of(commands).models]
    assert {(engine.precision, engine.parity.agreement >= 0.995) for engine in engines} == {
        ("fp16", True)
    }
    (timings,) = (commands.folder / "bundle" / ".export").glob("timings-*")
    assert timings.read_text().count("timed") == len(engines)
    assert len(commands.json_lines("run", "--source", belt_video, "--bundle", "bundle")) == 24


def test_the_console_and_the_camera_share_the_gpu(commands):
    photo = as_jpeg(simulated_samples().crops[0])
    with serving(commands, bundle="bundle") as service:
        service.until_more_fruit()
        lesson = {"data": {"name": "Quince"}, "files": [("photos", ("quince.jpg", photo))]}
        assert service.http.post("/api/varieties", **lesson).json()["photos"] == 1
        service.until_more_fruit()
        assert service.health()["backend"] == "TensorRT FP16"
        service.stop()


@pytest.mark.parametrize(
    ("fault", "cause"), [("nan", "not numbers"), ("wrong", "known pictures wrong")]
)
def test_a_spoilt_engine_never_gets_ready_and_is_rebuilt_in_fp32(commands, fault, cause):
    commands.environment["STAND_IN_FAULT"] = fault
    assert cause in commands.run("edge-grade", "run", "--bundle", "bundle", fails=True).stderr
    table = commands.run("edge-export", "--refresh", "--out", "bundle").stdout
    manifest = manifest_of(commands)
    assert (manifest.grader.engine.precision, manifest.detector.engine.precision) == (
        "fp32",
        "fp16",
    )
    assert cause in table
    assert "TensorRT FP16 and FP32" in commands.run(*CHECK).stdout


def test_an_unchecked_engine_goes_through_the_gate_at_the_first_start_only(commands):
    mark_grade_unchecked(commands)
    commands.environment["STAND_IN_FAULT"] = "drifting"
    refusal = commands.run("edge-grade", "run", "--bundle", "bundle", fails=True).stderr
    assert "of 200 the same" in refusal
    del commands.environment["STAND_IN_FAULT"]
    assert "unchecked engine 'grade'" in commands.run(*CHECK).stderr
    assert "unchecked" not in commands.run(*CHECK).stderr


def test_engines_for_another_orin_are_refused(commands):
    commands.environment["STAND_IN_MULTIPROCESSORS"] = "16"
    assert "16 multiprocessors" in commands.run(*CHECK, fails=True).stdout


def test_an_upgrade_and_a_kill_in_mid_export_lose_nothing(commands):
    before = manifest_of(commands)
    commands.environment["STAND_IN_VERSION"] = "10.16.2"
    refusal = commands.run("edge-grade", "run", "--bundle", "bundle", fails=True).stderr
    assert "10.3.0" in refusal
    refresh = shlex.split(refusal.rpartition(": ")[2])

    commands.environment["STAND_IN_STALLS"] = "1"
    with commands.start(*refresh) as process:
        assert any("Building grade" in line for line in process.stderr)
        process.kill()
    del commands.environment["STAND_IN_STALLS"]
    assert manifest_of(commands) == before
    on_stand_in(commands.folder).run(*CHECK)

    assert re.findall(r"Building (\S+)", commands.run(*refresh).stderr) == ["grade", "skin"]
    assert manifest_of(commands).engines.version == "10.16.2"
    commands.run(*CHECK)
    kept = {path.name for path in (commands.folder / "bundle").glob("*.engine")}
    assert kept == {model.engine.file.name for model in manifest_of(commands).models}


def test_a_change_of_power_mode_announces_its_rebuild(commands):
    commands.environment["STAND_IN_MULTIPROCESSORS"] = "16"
    with commands.start("edge-export", "--refresh", "--out", "bundle") as process:
        first_line = process.stderr.readline()
        process.kill()
    assert "power mode. All are built again" in first_line


def on_small_models(folder):
    shutil.copytree(REPOSITORY / "tests" / "fixtures" / "bundle-2", folder / "small")
    return on_stand_in(folder), ("edge-export", "--target=cuda", "--from=small", "--out=bundle")


def test_ctrl_c_stops_a_build_and_lowers_no_aim(tmp_path):
    commands, export = on_small_models(tmp_path)
    commands.environment["STAND_IN_STALLS"] = "1"
    with commands.start(*export) as process:
        assert any("Stalled" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        log = process.communicate(timeout=60)[1]
    assert (process.returncode, "passed over" in log) == (130, False)
    on_stand_in(tmp_path).run(*export)
    assert manifest_of(commands).grader.engine.precision == "fp16"


def test_a_build_that_lacked_memory_is_tried_again_by_an_export_and_not_at_each_start(tmp_path):
    commands, export = on_small_models(tmp_path)
    commands.environment["STAND_IN_OUT_OF_MEMORY"] = "1"
    (advice,) = [line for line in commands.run(*export).stdout.splitlines() if "--from" in line]
    assert manifest_of(commands).grader.engine.precision == "fp32"
    commands = on_stand_in(tmp_path)
    assert "Building" not in commands.run("edge-export", "--refresh", "--out", "bundle").stderr
    assert "--from" not in commands.run(*shlex.split(advice)).stdout
    assert manifest_of(commands).grader.engine.precision == "fp16"


def test_a_jetson_whose_onnx_runtime_aborts_builds_and_runs_engines(tmp_path):
    commands, export = on_small_models(tmp_path)
    (tmp_path / "onnxruntime.py").write_text("import os; os.abort()")
    (tmp_path / "sitecustomize.py").write_text(
        "import edge.runtime.backends as backends; backends.is_jetson = lambda: True"
    )
    commands.environment["PYTHONPATH"] += f":{tmp_path}"
    commands.environment["STAND_IN_NUMPY"] = "1"
    commands.run(*export)
    assert all(model.engine.parity.cases for model in manifest_of(commands).models)
    commands.run("edge-export", "--refresh", "--out", "bundle")
    commands.run("edge-grade", "simulate", "--out", "belt.mp4", "--fruit", 1, "--step", 1)
    commands.run("edge-grade", "run", "--source", "belt.mp4", "--bundle", "bundle")
    (tmp_path / "exact.yaml").write_text("{cpu: onnxruntime, bundle: small}")
    refusal = commands.run("edge-grade", "run", "--config", "exact.yaml", fails=True).stderr
    assert "CPU cores are offline" in refusal


@pytest.mark.parametrize("graphs", ["sound", "empty"])
def test_cuda_graphs_are_used_only_if_they_repeat_the_plain_path(commands, belt_video, graphs):
    commands.environment["STAND_IN_GRAPHS"] = graphs
    ran = commands.run("edge-grade", "run", "--source", belt_video, "--bundle", "bundle", "--json")
    assert len(ran.stdout.splitlines()) == 24
    plain = {
        m.name for m in manifest_of(commands).models if f"'{m.name}' runs without" in ran.stderr
    }
    assert len(plain) == (0 if graphs == "sound" else len(manifest_of(commands).models))


def test_the_gpu_benchmark_builds_times_and_says_what_failed(tmp_path):
    commands, _ = on_small_models(tmp_path)
    commands.environment["STAND_IN_GRAPHS"] = "sound"
    few = ("--bundle", "small", "--fruit", 2, "--repeats", 4)
    commands.run("python", REPOSITORY / "benchmarks" / "gpu.py", *few, fails=True)
    found = json.loads((tmp_path / "runs" / "gpu.json").read_text())
    # These models are untrained, so they find no fruit.
    outcomes = [step["outcome"] for step in found.values()]
    assert outcomes == ["passed", "passed", "failed", "failed", "skipped"]
    assert found["engines"]["graphs"] == {"detector": 1, "variety": 4, "grade": 4, "ripeness": 4}
