"""edge-train: labelling, training, calibration and evaluation."""
