import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from edge.runtime.backends import cpu_runner
from edge.runtime.bundle import STARTER, Bundle
from edge.runtime.graphs import expanded
from edge.runtime.numpy_runner import NumpyRunner
from edge.runtime.runner import INPUT, InputShapes
from export.half_precision import half_precision


def test_layers_whose_values_pass_the_range_of_fp16_stay_in_fp32():
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 17]>
        swelling (uint8[1, 1, 1, 3] pictures_bgr) => (float[1, 1, 1, 3] logits) {
            [cast] values = Cast<to = 1>(pictures_bgr)
            [double] doubled = Add(values, values)
            [square] squares = Mul(doubled, doubled)
            [pass] still_large = Relu(squares)
            [root] roots = Sqrt(still_large)
            [back] logits = Sub(roots, values)
        }"""
    )
    pictures = np.array([[[[1, 100, 255]]]], np.uint8)
    # The reference evaluator really computes in FP16, which ONNX Runtime on a CPU does not.
    half = half_precision(model, [pictures], lambda g: NumpyRunner("test", InputShapes.of(1), g))
    values = ReferenceEvaluator(half).run(None, {INPUT: pictures}, intermediate=True)
    assert values["logits"].ravel().tolist() == [1, 100, 255]
    assert values["doubled.half"].dtype == np.float16


def test_expanding_compact_weights_changes_no_result():
    bundle = Bundle.open(STARTER)
    model = bundle.manifest.grader
    stored = bundle.read(model.onnx)
    plain = expanded(onnx.load_from_string(stored))
    pictures = np.random.default_rng(0).integers(0, 255, (2, model.side_px, model.side_px, 3), "u1")
    before, after = (
        cpu_runner(model, graph).run(pictures)["logits"]
        for graph in (stored, plain.SerializeToString())
    )
    assert onnx.TensorProto.INT8 not in {tensor.data_type for tensor in plain.graph.initializer}
    assert after == pytest.approx(before, abs=1e-4)
