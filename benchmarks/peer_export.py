"""The starter's detector, in the form in which Ultralytics exports a model."""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import yaml
from onnx import helper, numpy_helper

from edge.inspection.detection import grid_cells
from edge.parity.samples import simulated_samples
from edge.runtime.backends import reference_runner
from edge.runtime.bundle import STARTER, Bundle
from edge.runtime.graphs import expanded
from edge.runtime.runner import INPUT, InputShapes
from export.eight_bit import eight_bit
from export.engines import build_engine, describe_builder
from export.half_precision import half_precision

HEIGHT, WIDTH = 256, 448
DESCRIBED = {
    "task": "detect",
    "stride": 32,
    "batch": 1,
    "imgsz": [HEIGHT, WIDTH],
    "names": {0: "fruit"},
}


def engine_for_ultralytics(folder: Path) -> Path:
    """In FP16 and of one shape, which lets Ultralytics run it as a CUDA graph."""
    bundle, shape = Bundle.open(STARTER), (1, 3, HEIGHT, WIDTH)
    detector = bundle.manifest.detector
    model = expanded(onnx.load_from_string(bundle.read(detector.onnx)))
    _take_rgb_and_give_boxes(model.graph, INPUT)
    probe = np.random.default_rng(0).random(shape, np.float32)
    model = half_precision(model, [probe], partial(reference_runner, detector))
    model.graph.input[0].name = "images"
    for node in model.graph.node:
        node.input[:] = ["images" if name == INPUT else name for name in node.input]
    shapes, header = InputShapes(shape, shape, shape), json.dumps(DESCRIBED).encode()
    plan = build_engine(describe_builder(), model.SerializeToString(), shapes, folder)
    exported = folder / "detector.engine"
    exported.write_bytes(len(header).to_bytes(4, "little") + header + plan)
    return exported


def export_for_ultralytics(folder: Path, *, int8: bool) -> Path:
    sys.modules["openvino.tools.ovc"] = None
    import openvino

    bundle = Bundle.open(STARTER)
    model = expanded(onnx.load_from_string(bundle.read(bundle.manifest.detector.onnx)))
    if int8:
        model = eight_bit(model, simulated_samples().batches(None), for_tensorrt=False)
    _take_rgb_and_give_boxes(model.graph, "images")
    exported = folder / f"detector{'_int8' * int8}_openvino_model"
    exported.mkdir()
    converted = openvino.Core().read_model(model.SerializeToString())
    openvino.save_model(converted, exported / "detector.xml", compress_to_fp16=False)
    (exported / "metadata.yaml").write_text(yaml.safe_dump(DESCRIBED))
    return exported


def _take_rgb_and_give_boxes(graph: onnx.GraphProto, source: str) -> None:
    centres, sides = grid_cells(HEIGHT, WIDTH)
    to_centre_and_size = [[-0.5, 0, 1, 0], [0, -0.5, 0, 1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]]
    constants = {
        "to_bgr": np.array([2, 1, 0]),
        "last_axis": np.array([2]),
        "mix": np.array(to_centre_and_size, np.float32),
        "sides": sides[:, None].astype(np.float32),
        "centres": np.hstack([centres, 0 * centres]).astype(np.float32),
    }
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in constants.items())
    scaling = next(index for index, node in enumerate(graph.node) if node.op_type == "Div")
    scaled = graph.node[scaling].output[0]
    graph.node[scaling].CopyFrom(helper.make_node("Gather", ["cast", "to_bgr"], [scaled], axis=1))
    for index in reversed(range(scaling)):
        if graph.node[index].op_type in ("Cast", "Transpose"):
            del graph.node[index]
    # The place where half_precision changes the type.
    graph.node.insert(0, helper.make_node("Cast", [source], ["cast"], to=onnx.TensorProto.FLOAT))
    graph.node.extend(
        [
            helper.make_node("MatMul", ["distances", "mix"], ["in_cells"]),
            helper.make_node("Mul", ["in_cells", "sides"], ["in_pixels"]),
            helper.make_node("Add", ["in_pixels", "centres"], ["boxes"]),
            helper.make_node("Unsqueeze", ["scores", "last_axis"], ["column"]),
            helper.make_node("Concat", ["boxes", "column"], ["rows"], axis=2),
            helper.make_node("Transpose", ["rows"], ["output0"], perm=[0, 2, 1]),
        ]
    )
    del graph.input[:], graph.output[:], graph.value_info[:]
    floats = onnx.TensorProto.FLOAT
    graph.input.append(helper.make_tensor_value_info(source, floats, (1, 3, HEIGHT, WIDTH)))
    graph.output.append(helper.make_tensor_value_info("output0", floats, (1, 5, len(sides))))
