"""edge-export, with the real TensorRT builder. Engines run only where there is a GPU."""

import json
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from edge.camera.sources import open_source
from edge.grading.grader import open_grader
from edge.parity.agreement import passes
from edge.runtime.bundle import MANIFEST_FILE, STARTER, Bundle
from edge.runtime.tensorrt_runner import import_tensorrt
from edge.settings.cameras import CameraConfig
from edge.settings.config import Config
from edge.system.jetson import is_jetson
from tests.conftest import Commands, why_no_gpu

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def engines(tensorrt, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    Commands(folder).run("edge-export", "--target", "cuda", "--from", "starter")
    return Bundle.open(folder / "engines" / "cuda")


@pytest.fixture
def copy(engines, commands):
    return Bundle.open(shutil.copytree(engines.folder, commands.folder / "copy"))


def test_every_model_gets_an_fp16_engine_that_tensorrt_built(engines):
    build = engines.manifest.engines
    assert build.version == import_tensorrt(build.library).__version__
    for model in engines.manifest.models:
        assert model.engine.file.name.endswith(".engine")
        assert model.engine.precision == "fp16"
        assert (model.engine.parity is None) == bool(why_no_gpu())
        # TensorRT's own mark, and then at least the weights at two bytes each.
        plan = engines.read(model.engine.file)
        assert plan[1:4] == b"trt"
        assert len(plan) > 1.5 * len(engines.read(model.onnx))


def test_by_default_the_standard_bundle_s_fp16_engines_are_built(commands, engines):
    # Into a copy, so that the detector's and the grade model's engines are not built twice.
    shutil.copytree(engines.folder, commands.folder / "engines" / "cuda")
    commands.run("edge-export", "--target", "cuda")
    bundle = Bundle.open(commands.folder / "engines" / "cuda")
    (encoder,) = bundle.manifest.members
    assert (encoder.name, len(bundle.manifest.kinds)) == ("siglip2", 50)
    assert {model.engine.precision for model in bundle.manifest.models} == {"fp16"}
    assert bundle.read(encoder.engine.file)[1:4] == b"trt"
    assert passes(encoder.engine.parity) if not why_no_gpu() else encoder.engine.parity is None


def test_what_is_unchanged_is_not_built_again_even_in_another_folder(commands, engines):
    result = commands.run(
        "edge-export", "--target", "cuda", "--from", engines.folder, "--out", "new"
    )
    assert "Building" not in result.stderr
    assert Bundle.open(commands.folder / "new").manifest == engines.manifest
    assert ("unchecked" in result.stdout) == bool(why_no_gpu())


def test_a_truncated_engine_is_named_and_only_it_is_rebuilt(commands, copy):
    path = copy.folder / copy.manifest.grader.engine.file.name
    path.write_bytes(path.read_bytes()[:1000])
    refusal = commands.run("edge-grade", "run", "--bundle", "copy", fails=True).stderr
    assert f"{path.name} is damaged" in refusal
    log = commands.run(*shlex.split(refusal.rpartition(": ")[2])).stderr
    assert log.count("Building") == 1
    mended = Bundle.open(copy.folder)
    assert all(mended.read(file) for file in mended.manifest.files)


def test_an_edited_manifest_is_refused_and_the_last_good_one_comes_back(commands, copy):
    path = copy.folder / MANIFEST_FILE
    content = json.loads(path.read_text())
    content["calibration"]["min_gap"] = 0
    path.write_text(json.dumps(content))
    refusal = commands.run("edge-grade", "run", "--bundle", "copy", fails=True).stderr
    assert "has been edited" in refusal
    commands.run(*shlex.split(refusal.rpartition(": ")[2]))
    assert Bundle.open(copy.folder).manifest == copy.manifest


@pytest.mark.gpu
def test_engines_pass_the_gate_and_decide_alike_from_any_thread(engines, belt_video):
    assert all(passes(model.engine.parity) for model in engines.manifest.models)
    frame_bgr = next(open_source(str(belt_video), CameraConfig()).frames).image_bgr
    with open_grader(Config(bundle=engines.folder)) as grader, ThreadPoolExecutor() as callers:
        first, second = callers.map(grader.grade_photo, [frame_bgr] * 2)
    assert len(first) >= 6
    assert [d.as_json() for d in first] == [d.as_json() for d in second]


@pytest.mark.gpu
def test_engines_count_a_belt_and_the_process_exits_cleanly(commands, engines, belt_video):
    assert len(commands.json_lines("run", "--source", belt_video, "--bundle", engines.folder)) == 24


@pytest.mark.skipif(not why_no_gpu(), reason="there is a GPU")
def test_engines_never_fall_back_to_the_cpu(commands, engines):
    result = commands.run("edge-grade", "run", "--bundle", engines.folder, fails=True)
    assert "pycuda" in result.stderr or "no GPU" in result.stderr
    assert not result.stdout


@pytest.mark.skipif(is_jetson(), reason="this is a Jetson")
def test_away_from_a_jetson_the_bundle_is_portable_and_keeps_what_was_asked(commands, belt_video):
    asked = ("--from", "starter", "--precision", "int8", "--frames", belt_video)
    printed = commands.run("edge-export", "--target", "jetson", "--out", "my line", *asked).stdout
    finishing = shlex.split(printed.splitlines()[-1])
    assert finishing[1:] == ["--target", "jetson", "--from", "my line", "--out", "my line"]
    commands.run(*finishing)
    portable = Bundle.open(commands.folder / "my line")
    manifest = portable.manifest
    assert (manifest.target, manifest.precision, manifest.engines) == ("jetson", "int8", None)
    assert manifest.models == Bundle.open(STARTER).manifest.models
    assert portable.read(manifest.samples)


def test_int8_on_a_cpu_goes_through_the_gate_and_rolls_back(commands, belt_video):
    commands.run("edge-export", "--target", "cpu", "--from", "starter", "--out", "out")
    asked = ("--from", "starter", "--precision", "int8", "--frames", belt_video)
    table = commands.run("edge-export", "--target", "cpu", "--out", "out", *asked).stdout
    manifest = Bundle.open(commands.folder / "out").manifest
    for model in manifest.models:
        assert passes(model.engine.parity)
        assert model.engine.parity.cases >= 200
        assert (model.engine.precision == "int8") != bool(model.engine.notes)
    assert "int8: not offered for transformers" in table
    assert len(commands.json_lines("run", "--source", belt_video, "--bundle", "out")) == 24

    commands.run("edge-export", "--rollback", "--out", "out")
    assert Bundle.open(commands.folder / "out").manifest == Bundle.open(STARTER).manifest
    assert all(Bundle(commands.folder / "out", manifest).read(file) for file in manifest.files)


def test_other_files_are_never_touched(commands):
    out = commands.folder / "out"
    out.mkdir()
    (out / MANIFEST_FILE).write_text('{"name": "another program"}')
    refusal = commands.run("edge-export", "--target", "cpu", "--out", out, fails=True).stderr
    assert "other files" in refusal
    assert [path.name for path in out.iterdir()] == [MANIFEST_FILE]

    (out / MANIFEST_FILE).unlink()
    commands.run("edge-export", "--target", "cpu", "--out", out)
    (out / "mine-20270102.onnx").write_text("mine")
    commands.run("edge-export", "--target", "jetson", "--out", out)
    assert (out / "mine-20270102.onnx").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--target cpu --from nowhere", "nowhere holds neither"),
        ("--target cuda --precision int8", "--frames"),
        ("--target cpu --precision fp16", "fp32 or int8"),
        ("--rollback --out nowhere", "no bundle at nowhere"),
        ("--refresh --out nowhere", "nowhere is not a bundle"),
        ("--out somewhere", "Give --target"),
    ],
)
def test_bad_usage_is_named_and_writes_nothing(commands, arguments, cause):
    assert cause in commands.run("edge-export", *arguments.split(), fails=True).stderr
    assert not list(commands.folder.iterdir())


def test_the_unit_s_refresh_passes_a_config_without_a_bundle(commands):
    (commands.folder / "config.yaml").write_text("source: 0")
    result = commands.run(
        "edge-export", "--target", "jetson", "--refresh", "--config", "config.yaml"
    )
    assert "no engines to refresh" in result.stdout
