"""Bundles, and the back ends that run their models. Runners know tensors, not fruit."""
