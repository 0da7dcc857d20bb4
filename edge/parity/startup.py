"""What has to hold before a bundle grades any fruit."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from pathlib import Path

from edge.errors import BundleError
from edge.files import sha256, write_whole
from edge.parity.agreement import describe, parity_of, passes
from edge.parity.known import repeats_known
from edge.parity.samples import Samples
from edge.runtime.backends import reference_runner
from edge.runtime.bundle import Bundle
from edge.runtime.runner import Runner

log = logging.getLogger(__name__)


def samples_of(bundle: Bundle) -> Samples:
    file = bundle.manifest.samples
    return Samples.from_file(bundle.read(file)) if file else Samples((), ())


def prove(bundle: Bundle, runners: Mapping[str, Runner], state: Path) -> None:
    """Every model grades its known pictures, which also takes the slow first run off the fruit.

    An engine that could not run where it was built goes through the parity gate, once a device.
    """
    for model in bundle.manifest.models:
        runner = runners[model.name]
        remedy = bundle.rebuild_advice if model.engine else "Export the bundle again."
        if not repeats_known(runner, model.side_px, bundle.read(model.known)):
            raise BundleError(f"The model '{model.name}' gets its known pictures wrong. {remedy}")
        if not model.engine or model.engine.parity:
            continue
        proof = state / "checked" / sha256(f"{model.engine.file.sha256} {runner.device}".encode())
        if proof.exists():
            continue
        log.info(
            "Comparing the unchecked engine '%s' with its source. This is done once.", model.name
        )
        batches = samples_of(bundle).for_the_gate.batches(model.side_px)
        parity = parity_of(reference_runner(model, bundle.read(model.onnx)), runner, batches)
        if not passes(parity):
            raise BundleError(
                f"The engine '{model.name}' decides only {describe(parity)}. {remedy}"
            )
        write_whole(proof, parity.model_dump_json().encode())
