from functools import partial

import onnx
import pytest

from edge.parity.agreement import same_decisions
from edge.parity.known import known_pictures
from edge.runtime.backends import cpu_runner, reference_runner
from edge.runtime.graphs import expanded
from edge.runtime.numpy_runner import NumpyRunner
from edge.runtime.runner import InputShapes
from edge.settings.config import STANDARD_NAME, STARTER_NAME
from edge.standard.choice import named_bundle, named_manifest
from export.half_precision import half_precision
from tests.export.tensorrt_rules import faults_for_tensorrt

SHIPPED = {
    model.name: bundle
    for bundle in (STANDARD_NAME, STARTER_NAME)
    for model in named_manifest(bundle).models
}


@pytest.mark.parametrize("name", SHIPPED)
def test_each_shipped_graph_suits_jetpack_6_and_runs_without_onnx_runtime(name):
    bundle = named_bundle(SHIPPED[name], None)
    (model,) = (model for model in bundle.manifest.models if model.name == name)
    stored = bundle.read(model.onnx)
    pictures, graph = known_pictures(model.side_px)[:1], expanded(onnx.load_from_string(stored))
    half = half_precision(graph, [pictures], partial(reference_runner, model))
    assert faults_for_tensorrt(graph) == faults_for_tensorrt(half) == []
    assert half.ByteSize() < 0.55 * graph.ByteSize()

    exact = cpu_runner(model, stored).run(pictures)
    for output, rows in (
        NumpyRunner(name, InputShapes.of(model.side_px), stored).run(pictures).items()
    ):
        assert rows == pytest.approx(exact[output], abs=2e-3), output
    rounded = cpu_runner(model, half.SerializeToString()).run(pictures)
    exact.pop("embedding", None)  # its limit needs several pictures
    assert same_decisions(pictures, exact, rounded).all()


def test_scales_that_pass_through_fp16_are_caught():
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 17]>
        doubling (float[1, 1, 2, 2] small) => (float[1, 1, 4, 4] large)
        <float16[4] half = {15360, 15360, 16384, 16384}> {
            scales = Cast<to = 1>(half)
            large = Resize(small, , scales)
        }"""
    )
    assert faults_for_tensorrt(model) == ["Resize takes an FP16 shape"]
