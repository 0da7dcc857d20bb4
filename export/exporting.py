"""The three things that edge-export does to a folder: export into it, refresh it, roll it back."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edge.errors import BundleError, ConfigError
from edge.runtime.bundle import MANIFEST_FILE, Bundle
from edge.runtime.manifest import Manifest, Precision, Target
from edge.settings.config import STANDARD_NAME, STARTER_NAME, Config
from edge.standard.choice import named_bundle, named_manifest
from edge.system.jetson import is_jetson
from export.conversion import Converter
from export.engines import describe_builder
from export.frames import samples_from
from export.publishing import BundleFolder, opened_for_export, portable


@dataclass(frozen=True)
class Order:
    target: Target
    out: Path
    # A bundle or a training run. None: the standard bundle.
    source: Path | None = None
    # For a run: the bundle that supplies the models it lacks.
    base: Path | None = None
    precision: Precision | None = None
    frames: str | None = None
    compact: bool = False


def export(order: Order, config: Config) -> Manifest:
    source = order.source or STANDARD_NAME
    is_bundle = (source / MANIFEST_FILE).exists()
    run = source if not is_bundle and any(source.glob("*.safetensors")) else None
    if not (run or is_bundle or source in (STANDARD_NAME, STARTER_NAME)):
        raise BundleError(
            f"{source} holds neither a bundle nor edge-train's checkpoints. Check --from."
        )
    # Variety models of its own take the encoder's place, which then need not be fetched.
    usual_base = STARTER_NAME if run and any(run.glob("variety-*")) else STANDARD_NAME
    name = (order.base or usual_base) if run else source
    precision = _precision(order, named_manifest(name))
    origin = named_bundle(name, config.weights)
    with opened_for_export(order.out) as folder:
        if run:
            from export.from_run import RunExport

            manifest = RunExport(run, origin, folder, compact=order.compact).manifest()
        else:
            manifest = origin.manifest
            folder.copy(origin, *portable(manifest).files)
            for engine in filter(None, (model.engine for model in manifest.models)):
                # One that is damaged is simply built again.
                with suppress(BundleError):
                    folder.copy(origin, engine.file)
        changes: dict[str, object] = {"target": order.target, "precision": precision}
        if order.frames:
            samples = samples_from(order.frames, Bundle(folder.path, manifest), config)
            changes["samples"] = folder.add("samples", ".npz", samples.as_file())
        return _finish(folder, manifest.model_copy(update=changes), retry=True)


def refresh(path: Path) -> Manifest:
    """Builds what is missing, damaged or stale, and checks what is unchecked."""
    bundle = Bundle.open(path)
    if not _is_converted_here(bundle.manifest):
        return bundle.manifest
    with opened_for_export(path) as folder:
        return _finish(folder, Bundle.open(path).manifest)


def roll_back(path: Path) -> Manifest:
    """The earlier bundle's engines are refreshed too, since they may predate an upgrade."""
    if not path.is_dir():
        raise BundleError(f"There is no bundle at {path}. Name its folder with --out.")
    with opened_for_export(path) as folder:
        return _finish(folder, folder.last_good())


def _precision(order: Order, origin: Manifest) -> Precision:
    """A bundle that is finished or rebuilt for its own target keeps what was asked of it."""
    usual: Precision = "fp32" if order.target == "cpu" else "fp16"
    precision = order.precision or (origin.precision if origin.target == order.target else usual)
    if (order.target, precision) == ("cpu", "fp16"):
        raise ConfigError("A CPU gains nothing from fp16. Use --precision fp32 or int8.")
    if precision == "int8" and not (order.frames or origin.samples):
        raise ConfigError(
            "INT8 takes its ranges from your own line. Give --frames a video or a folder of "
            "frames of the loaded belt."
        )
    return precision


def _is_converted_here(manifest: Manifest) -> bool:
    if manifest.target == "cpu":
        return manifest.precision != "fp32"
    return manifest.target == "cuda" or is_jetson()


def _finish(folder: BundleFolder, manifest: Manifest, *, retry: bool = False) -> Manifest:
    for file in portable(manifest).files:
        Bundle(folder.path, manifest).read(file)
    if _is_converted_here(manifest):
        build = None if manifest.target == "cpu" else describe_builder()
        manifest = Converter(folder, manifest, build, retry=retry).converted()
    else:
        manifest = portable(manifest)
    folder.publish(manifest)
    return manifest
