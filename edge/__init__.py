"""The grading service. It never imports torch, timm or Ultralytics."""
