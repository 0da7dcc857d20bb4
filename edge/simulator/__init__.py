"""A simulated belt with ground truth. Training draws on its fruit, blemishes and surfaces too."""
