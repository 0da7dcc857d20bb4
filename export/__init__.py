"""Makes bundles: training, ONNX and TensorRT engines."""
