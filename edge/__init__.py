"""The grading service. It never imports torch, timm or Ultralytics."""

import os

# ONNX Runtime reads this as it loads, before any call could turn its reports to Microsoft off.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
