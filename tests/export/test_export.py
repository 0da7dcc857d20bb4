"""edge-export, with the real TensorRT builder. Engines run only where there is a GPU."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import onnx
import pytest

from edge.camera.sources import open_source
from edge.config import CameraConfig, Config
from edge.manifest import Manifest
from edge.pipeline import open_grader
from edge.runtime.bundle import MANIFEST_FILE, STARTER, Bundle, sha256
from edge.runtime.onnx_runner import OnnxRunner
from edge.runtime.runner import InputShapes
from edge.runtime.tensorrt_runner import import_tensorrt, tensorrt_logger
from export.bundling import Draft, portable_draft, publish
from export.cli import JETSON_MARK
from export.graphs import expanded, half_precision
from tests.conftest import Commands, why_no_gpu


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    if not (find_spec("tensorrt") or find_spec("tensorrt_rtx")):
        pytest.skip("no TensorRT is installed")
    folder = tmp_path_factory.mktemp("export")
    Commands(folder).run("edge-export", "--target", "cuda")
    return Bundle.open(folder / "engines" / "cuda")


@pytest.fixture(scope="module")
def frame_bgr(belt_video):
    return next(open_source(str(belt_video), CameraConfig()).frames).image_bgr


def test_every_model_gets_an_engine_that_tensorrt_built(engines):
    build = engines.manifest.engines
    assert build.version == import_tensorrt(build.library).__version__
    for model in engines.manifest.models:
        assert model.engine.name == f"{model.name}.engine"
        # TensorRT's own mark, and then at least the weights at two bytes each.
        plan = engines.read(model.engine)
        assert plan[1:4] == b"trt"
        assert len(plan) > 1.5 * len(engines.read(model.onnx))


def test_tensorrt_reads_fp16_layers_between_uint8_pictures_and_float_outputs(engines):
    library = engines.manifest.engines.library
    trt, logger = import_tensorrt(library), tensorrt_logger(library)
    for model in engines.manifest.models:
        builder = trt.Builder(logger)
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, logger)
        assert parser.parse(
            half_precision(onnx.load_from_string(engines.read(model.onnx))).SerializeToString()
        )
        heavy = (trt.LayerType.CONVOLUTION, trt.LayerType.MATRIX_MULTIPLY)
        assert {layer.get_output(0).dtype for layer in network if layer.type in heavy} == {
            trt.float16
        }
        assert network.get_input(0).dtype == trt.uint8
        assert {network.get_output(n).dtype for n in range(network.num_outputs)} == {trt.float32}


def test_expanding_compact_weights_changes_no_result():
    bundle = Bundle.open(None)
    model = bundle.manifest.grader
    stored = bundle.read(model.onnx)
    plain = expanded(onnx.load_from_string(stored))
    pictures = np.random.default_rng(0).integers(0, 255, (2, model.side_px, model.side_px, 3), "u1")
    before, after = (
        OnnxRunner(model.name, InputShapes.of(model.side_px), graph).run(pictures)["logits"]
        for graph in (stored, plain.SerializeToString())
    )
    assert onnx.TensorProto.INT8 not in {tensor.data_type for tensor in plain.graph.initializer}
    assert after == pytest.approx(before, abs=1e-4)


def assert_same_decisions(bundle_folder, frame_bgr):
    def decisions(folder):
        with open_grader(Config(bundle=folder)) as grader, ThreadPoolExecutor() as callers:
            first, second = callers.map(grader.grade_photo, [frame_bgr] * 2)
        assert [d.as_json() for d in first] == [d.as_json() for d in second]
        return sorted(first, key=lambda d: (d.view.box_xyxy[3] // 240, d.view.box_xyxy[0]))

    expected, found = decisions(None), decisions(bundle_folder)
    assert len(expected) >= 6
    for wanted, decision in zip(expected, found, strict=True):
        assert (decision.variety, decision.grade) == (wanted.variety, wanted.grade)
        assert decision.view.box_xyxy == pytest.approx(wanted.view.box_xyxy, abs=4)
        assert decision.grade_confidence == pytest.approx(wanted.grade_confidence, abs=0.05)


@pytest.mark.gpu
def test_engines_decide_as_onnx_runtime_does(engines, frame_bgr):
    assert_same_decisions(engines.folder, frame_bgr)


@pytest.mark.gpu
def test_engines_count_a_belt_and_the_process_exits_cleanly(commands, engines, belt_video):
    assert len(commands.json_lines("run", "--source", belt_video, "--bundle", engines.folder)) == 24


def test_the_fp16_graphs_decide_as_the_originals_do(tmp_path, frame_bgr):
    """On a CPU this shows the conversion and the rounded weights, not a GPU's arithmetic."""
    draft = portable_draft(None, "cpu")
    files = {
        name: half_precision(onnx.load_from_string(graph)).SerializeToString()
        for name, graph in draft.files.items()
    }
    manifest = draft.manifest.model_dump_json()
    for name, graph in files.items():
        manifest = manifest.replace(sha256(draft.files[name]), sha256(graph))
    publish(Draft(Manifest.model_validate_json(manifest), files), tmp_path / "half")
    assert_same_decisions(tmp_path / "half", frame_bgr)


@pytest.mark.skipif(not why_no_gpu(), reason="there is a GPU")
def test_engines_never_fall_back_to_the_cpu(commands, engines):
    result = commands.run("edge-grade", "run", "--bundle", engines.folder, fails=True)
    assert "pycuda" in result.stderr or "no GPU" in result.stderr
    assert not result.stdout


def test_engines_of_another_tensorrt_are_refused_with_the_remedy(commands, engines):
    for path in engines.folder.iterdir():
        if path.name != MANIFEST_FILE:
            (commands.folder / path.name).symlink_to(path)
    manifest = engines.manifest.model_dump(mode="json")
    manifest["engines"]["version"] = "8.5.2"
    (commands.folder / MANIFEST_FILE).write_text(json.dumps(manifest))
    log = commands.run("edge-grade", "run", "--bundle", ".", fails=True).stderr
    assert "8.5.2" in log
    assert "edge-export" in log


@pytest.mark.skipif(JETSON_MARK.exists(), reason="this is a Jetson")
def test_away_from_a_jetson_the_bundle_is_portable_and_the_next_command_is_printed(commands):
    printed = commands.run("edge-export", "--target", "jetson", "--out", "my line").stdout
    finishing = shlex.split(printed.splitlines()[-1])
    assert finishing == [
        "edge-export",
        "--target",
        "jetson",
        "--from",
        "my line",
        "--out",
        "my line",
    ]
    commands.run(*finishing)
    portable = Bundle.open(commands.folder / "my line")
    assert (portable.manifest.target, portable.manifest.engines) == ("jetson", None)
    assert portable.read(portable.manifest.grader.onnx) == (STARTER / "grade.onnx").read_bytes()


@pytest.mark.parametrize("own_file", ["notes.txt", "mine.onnx"])
@pytest.mark.parametrize("beside_a_bundle", [False, True])
def test_a_folder_with_other_files_is_left_alone(commands, own_file, beside_a_bundle):
    out = commands.folder / "out"
    out.mkdir()
    if beside_a_bundle:
        commands.run("edge-export", "--target", "cpu", "--out", out)
    (out / own_file).write_text("mine")
    assert (
        "other files"
        in commands.run("edge-export", "--target", "cpu", "--out", out, fails=True).stderr
    )
    assert (out / own_file).read_text() == "mine"


def test_a_folder_without_models_is_named(commands):
    log = commands.run("edge-export", "--target", "cpu", "--from", "nowhere", fails=True).stderr
    assert "nowhere holds neither" in log
