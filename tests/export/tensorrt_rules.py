"""What TensorRT 10.3, JetPack 6's, asks of a graph. TensorRT for RTX lets more through."""

import onnx
from onnx import TensorProto, helper

# Those that its parser has had since 8.6. Look a new one up in onnx-tensorrt's operators.md.
OPERATORS = """
    Abs Add AveragePool BatchNormalization Cast Ceil Clip Concat Constant ConstantOfShape Conv
    DequantizeLinear Div Equal Erf Exp Expand Flatten Floor Gather Gemm GlobalAveragePool
    GlobalMaxPool Greater HardSigmoid HardSwish Identity LayerNormalization LeakyRelu Less Log
    LogSoftmax MatMul Max MaxPool Min Mod Mul Neg Not Pad Pow QuantizeLinear Range Reciprocal
    ReduceL2 ReduceMax ReduceMean ReduceSum Relu Reshape Resize ScatterND Shape Sigmoid Slice
    Softmax Softplus Split Sqrt Squeeze Sub Tanh Tile TopK Transpose Unsqueeze Where
"""
MAX_OPSET = 20
# The inputs that it reads as shapes, on the host.
SHAPE_INPUTS = {
    **dict.fromkeys(("Expand", "Pad", "Reshape", "Split", "Tile", "TopK"), (1,)),
    **{"ConstantOfShape": (0,), "Range": (0, 1, 2), "Resize": (2, 3), "Slice": (1, 2, 3, 4)},
}


def faults_for_tensorrt(model):
    # A strongly typed network needs each layer's inputs to agree.
    graph = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True).graph
    types = {t.name: t.type.tensor_type.elem_type for t in (*graph.value_info, *graph.input)}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    makers = {name: node for node in graph.node for name in node.output}

    def sources(name):
        node = makers.get(name)
        earlier = node.input if node and node.op_type != "Shape" else ()
        return {name}.union(*map(sources, earlier))

    faults = [f"opset {o.version}" for o in model.opset_import if o.version > MAX_OPSET]
    for node in graph.node:
        settings = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        taken = {types.get(name) for name in node.input}
        shapes = [n for i, n in enumerate(node.input) if i in SHAPE_INPUTS.get(node.op_type, ())]
        shape_types = {types.get(source) for name in shapes for source in sources(name)}
        broken = {
            "is not supported": node.domain or node.op_type not in OPERATORS.split(),
            "takes an FP16 shape": TensorProto.FLOAT16 in shape_types,
            "takes bytes": TensorProto.UINT8 in taken and node.op_type != "Cast",
            "takes doubles": TensorProto.DOUBLE in taken,
            "smooths": settings.get("antialias"),
        }
        faults += [f"{node.op_type} {fault}" for fault, holds in broken.items() if holds]
    return faults
