"""Makes bundles: training, ONNX and TensorRT engines."""

# It turns the libraries' telemetry off, which has to come before any of them loads.
import edge  # noqa: F401
