"""Gives each model the lowest precision, from the one asked up, that passes the parity gate."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice

import onnx

from edge.errors import BuildError, BundleError, EngineError, GpuError
from edge.files import sha256
from edge.parity.agreement import describe, parity_of, passes
from edge.parity.known import repeats_known
from edge.parity.samples import Samples
from edge.parity.startup import samples_of
from edge.runtime.backends import cpu_runner, reference_runner, require_onnx_runtime
from edge.runtime.bundle import Bundle
from edge.runtime.graphs import expanded
from edge.runtime.manifest import Engine, EngineBuild, Manifest, Model, Parity, Precision
from edge.runtime.runner import InputShapes, Runner
from edge.runtime.tensorrt_runner import TensorRtRunner, first_gpu
from export.engines import build_engine
from export.half_precision import half_precision
from export.publishing import BundleFolder

log = logging.getLogger(__name__)

# Raised when a change here should have every engine built again.
BUILD_VERSION = 2
PROBED_BATCHES = 2


class Converter:
    """`build` is the TensorRT to build with, or None for a CPU.

    With `retry`, a precision that failed to build in an earlier export is tried again.
    """

    def __init__(
        self, folder: BundleFolder, manifest: Manifest, build: EngineBuild | None, *, retry: bool
    ) -> None:
        self._folder, self._build, self._retry = folder, build, retry
        self._bundle = Bundle(folder.path, manifest)
        ladder: tuple[Precision, ...] = ("int8", "fp16", "fp32") if build else ("int8", "fp32")
        self._ladder = ladder[ladder.index(manifest.precision) :]
        self._can_run = build is None or _has_gpu()

    def converted(self) -> Manifest:
        before = self._bundle.manifest.engines
        if before and self._build and before != self._build:
            log.warning(
                "The engines were built by %s, and this is %s: another board, JetPack or power "
                "mode. All are built again, which can take a Jetson an hour.",
                before,
                self._build,
            )
        return self._bundle.manifest.with_each_model(
            lambda model: model.model_copy(update={"engine": self._engine(model)}),
            engines=self._build,
        )

    @cached_property
    def _samples(self) -> Samples:
        return samples_of(self._bundle)

    def _engine(self, model: Model) -> Engine:
        manifest = self._bundle.manifest
        parts = (model.onnx, manifest.samples, manifest.precision, self._build, BUILD_VERSION)
        build_key = sha256(repr(parts).encode())[:32]
        earlier = self._folder.recall(build_key, Engine)
        if (
            model.engine
            and model.engine.build_key == build_key
            and self._folder.holds(model.engine.file)
        ):
            earlier = earlier or model.engine
        sound = earlier if earlier and self._still_holds(model, earlier) else None
        if sound and not (sound.stopgap and self._retry):
            log.info("%s is unchanged.", model.name)
            return sound
        notes: list[str] = []
        stopgap = bool(earlier and earlier.stopgap and not self._retry)
        for precision in self._ladder:
            try:
                reusable = earlier and (sound or not earlier.parity)
                built = (
                    self._bundle.read(earlier.file)
                    if earlier and reusable and earlier.precision == precision
                    else self._built(model, precision)
                )
                parity = self._gate(model, built)
            except EngineError as error:
                notes.append(f"{precision}: {error}")
                stopgap |= isinstance(error, BuildError)
                log.info("%s is passed over in %s", model.name, notes[-1])
                continue
            file = self._folder.add(model.name, ".engine" if self._build else ".onnx", built)
            engine = Engine(
                file=file,
                precision=precision,
                recipe=build_key,
                parity=parity,
                notes=tuple(notes),
                stopgap=stopgap and bool(notes),
            )
            self._folder.remember(build_key, engine)
            return engine
        raise BundleError(
            f"{model.name} fails at every precision, so {self._folder.path} stays as it was. "
            + " ".join(notes)
        )

    def _still_holds(self, model: Model, engine: Engine) -> bool:
        """A driver's upgrade can spoil an engine and leave every version as it was."""
        if not self._can_run or not engine.parity:
            return not self._can_run
        try:
            with self._runner(model, self._bundle.read(engine.file)):
                return True
        except EngineError:
            return False

    def _built(self, model: Model, precision: Precision) -> bytes:
        stored = self._bundle.read(model.onnx)
        if precision == "fp32" and not self._build:
            return stored
        graph = expanded(onnx.load_from_string(stored))
        # Their attention would stay in FP32, and be slower than in FP16.
        if precision == "int8" and any(n.op_type == "LayerNormalization" for n in graph.graph.node):
            raise EngineError("not offered for transformers.")
        log.info("Building %s in %s for %s", model.name, precision, self._build or "the CPU")
        if precision == "int8":
            require_onnx_runtime("INT8")
            from export.eight_bit import eight_bit

            batches = self._samples.for_calibration.batches(model.side_px)
            graph = eight_bit(graph, batches, for_tensorrt=bool(self._build))
        elif precision == "fp16":
            batches = self._samples.for_the_gate.batches(model.side_px)
            probed = islice(batches, PROBED_BATCHES)
            graph = half_precision(graph, probed, partial(reference_runner, model))
        if not self._build:
            return bytes(graph.SerializeToString())
        shapes = InputShapes.of(model.side_px)
        return build_engine(self._build, graph.SerializeToString(), shapes, self._folder.work)

    def _gate(self, model: Model, built: bytes) -> Parity | None:
        if not self._can_run:
            return None
        log.info("Comparing %s with its source", model.name)
        source = reference_runner(model, self._bundle.read(model.onnx))
        with self._runner(model, built) as runner:
            parity = parity_of(source, runner, self._samples.for_the_gate.batches(model.side_px))
        if not passes(parity):
            raise EngineError(f"only {describe(parity)}.")
        return parity

    @contextmanager
    def _runner(self, model: Model, built: bytes) -> Iterator[Runner]:
        """One that has passed the service's own check at start-up."""
        known = self._bundle.read(model.known)
        with self._opened(model, built) as runner:
            try:
                if not repeats_known(runner, model.side_px, known):
                    raise EngineError("it gets its known pictures wrong.")
                yield runner
            except BundleError:
                raise EngineError("it gives values that are not numbers.") from None

    @contextmanager
    def _opened(self, model: Model, built: bytes) -> Iterator[Runner]:
        if not self._build:
            yield cpu_runner(model, built)
            return
        with TensorRtRunner(model, built, self._build) as runner:
            yield runner


def _has_gpu() -> bool:
    try:
        first_gpu()
    except GpuError:
        return False
    return True
