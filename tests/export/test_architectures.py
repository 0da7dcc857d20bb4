"""Every architecture of the papers: to ONNX, checked against PyTorch, and on to real engines."""

from functools import partial

import onnx
import pytest
import torch

from edge.parity.known import known_pictures
from edge.runtime.onnx_runner import OnnxRunner
from edge.runtime.runner import InputShapes
from edge.runtime.tensorrt_runner import import_tensorrt, tensorrt_logger
from export.checkpoints import Design
from export.eight_bit import eight_bit
from export.engines import build_engine
from export.half_precision import half_precision
from export.to_onnx import to_onnx
from tests.export.tensorrt_rules import faults_for_tensorrt

pytestmark = pytest.mark.heavy

# Role, backbone, input size, and whether INT8 is offered.
ARCHITECTURES = [
    ("detector", "yolov8n-triplet-afm", None, True),
    ("variety", "resnet50", 224, True),
    ("variety", "densenet201", 224, True),
    ("variety", "tf_efficientnet_b7", 600, True),
    ("variety", "vit_base_patch16_224", 224, False),
    ("variety", "swin_tiny_patch4_window7_224", 224, False),
    ("grade", "vit_base_patch16_224", 224, False),
    ("encoder", "vit_base_patch32_clip_224.openai", 224, False),
    ("encoder", "vit_small_patch14_dinov2.lvd142m", 224, False),
]


def with_random_weights(design, pictures):
    """Batch norm learns its statistics, or a deep network's outputs would all be zero."""
    torch.manual_seed(0)
    network = design.network().train()
    for name, module in network.named_modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
            # Residual branches start small, as in training. Large, they amplify rounding.
            module.weight.data *= 0.1 if name.endswith("bn3") else 1
    if hasattr(network, "head"):
        torch.nn.init.normal_(network.head.weight, std=0.05)
    with torch.no_grad():
        network(torch.from_numpy(pictures))
    return network.eval()


def layer_types(build, graph):
    """The types that TensorRT's parser gives to each kind of layer, and to the network's ends."""
    trt, logger = import_tensorrt(build.library), tensorrt_logger(build.library)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser, types = trt.OnnxParser(network, logger), {}
    assert parser.parse(graph)
    for layer in network:
        types.setdefault(layer.type.name, []).append(layer.get_output(0).dtype.name)
    assert network.get_input(0).dtype == trt.uint8
    assert {network.get_output(n).dtype for n in range(network.num_outputs)} == {trt.float32}
    return types


@pytest.mark.parametrize(("role", "backbone", "side_px", "has_int8"), ARCHITECTURES)
def test_it_matches_pytorch_and_builds(tensorrt, tmp_path, role, backbone, side_px, has_int8):
    design = Design(
        role=role,
        backbone=backbone,
        side_px=side_px,
        labels=tuple("abc"),
        class_token=role != "grade",
    )
    pictures, shapes = known_pictures(side_px), InputShapes.of(side_px)
    network, picture = with_random_weights(design, pictures), pictures[:1]
    source = to_onnx(design, network)
    with torch.no_grad():
        expected = network(torch.from_numpy(picture))[0].numpy()
    found = next(iter(OnnxRunner(role, shapes, source).run(picture).values()))
    assert expected.std() > 0
    assert found == pytest.approx(expected, rel=2e-3, abs=2e-3)

    graph = half_precision(
        onnx.load_from_string(source), [picture], partial(OnnxRunner, role, shapes)
    )
    assert faults_for_tensorrt(graph) == []
    half = graph.SerializeToString()
    types = layer_types(tensorrt, half)
    heavy = types.get("CONVOLUTION", []) + types.get("MATRIX_MULTIPLY", [])
    assert heavy.count("HALF") > 0.9 * len(heavy)
    assert set(types.get("NORMALIZATION", [])) <= {"FLOAT"}
    assert len(build_engine(tensorrt, half, shapes, tmp_path)) > 0.4 * len(source)

    assert ("NORMALIZATION" not in types) == has_int8
    if has_int8:
        small = eight_bit(
            onnx.load_from_string(source), [picture], for_tensorrt=True
        ).SerializeToString()
        assert faults_for_tensorrt(onnx.load_from_string(small)) == []
        assert layer_types(tensorrt, small)["QUANTIZE"].count("INT8") > 40
        assert build_engine(tensorrt, small, shapes, tmp_path)[1:4] == b"trt"
