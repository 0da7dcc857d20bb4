import json
import shutil

import numpy as np
import onnx
import pytest

from edge.errors import BundleError, EdgeError
from edge.files import packed, sha256, unpacked
from edge.grading.grader import open_grader
from edge.parity.agreement import parity_of, passes
from edge.parity.samples import simulated_samples
from edge.runtime.backends import cpu_runner, open_runners
from edge.runtime.bundle import MANIFEST_FILE, STARTER, Bundle, sealed
from edge.runtime.manifest import File
from edge.runtime.onnx_runner import OnnxRunner
from edge.runtime.openvino_runner import HAS_OPENVINO, OpenVinoRunner
from edge.runtime.runner import InputShapes
from edge.settings.config import Config


def test_the_starter_is_small_and_has_unlike_members_and_its_credit():
    manifest = Bundle.open(STARTER).manifest
    assert sum(path.stat().st_size for path in STARTER.iterdir()) <= 20_000_000
    assert len({member.backbone.split("_")[0] for member in manifest.members}) >= 2
    assert manifest.grades == ("good", "medium", "bad")
    assert any("model-labelled" in line for line in manifest.credit)


def test_the_starter_s_varieties_are_the_grocery_folders(photos):
    folders = sorted(path.name for path in (photos / "variety_grocery" / "train").iterdir())
    assert list(Bundle.open(STARTER).manifest.varieties) == folders


def grade_file(folder):
    return folder / Bundle.open(folder).manifest.grader.onnx.name


def expect_other_grades(folder):
    """Every hash is right, and yet the model does not say what its source said."""
    manifest = Bundle.open(folder).manifest
    known = unpacked(Bundle.open(folder).read(manifest.grader.known))
    content = packed(known | {"logits": -known["logits"]})
    (folder / "known.npz").write_bytes(content)
    other = manifest.grader.model_copy(
        update={"known": File(name="known.npz", sha256=sha256(content))}
    )
    (folder / MANIFEST_FILE).write_bytes(sealed(manifest.model_copy(update={"grader": other})))


def edit_manifest(**changes):
    def edit(folder):
        path = folder / MANIFEST_FILE
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: grade_file(folder).write_bytes(b"cut"), r"grade-\w+.onnx is damaged"),
        (lambda folder: grade_file(folder).unlink(), r"grade-\w+.onnx is missing"),
        (lambda folder: (folder / MANIFEST_FILE).write_text("{"), "is not JSON"),
        (edit_manifest(format=3), "Upgrade edge-grade"),
        (edit_manifest(members=[]), "damaged: members"),
        (edit_manifest(grades=["bad", "medium", "good"]), "has been edited.*--rollback"),
        (expect_other_grades, "'grade' gets its known pictures wrong"),
    ],
)
def test_a_damaged_bundle_is_refused_with_its_cause(tmp_path, damage, cause):
    damage(shutil.copytree(STARTER, tmp_path / "bundle"))
    with pytest.raises(EdgeError, match=cause), open_grader(Config(bundle=tmp_path / "bundle")):
        pass


def test_a_manifest_saved_unchanged_by_a_windows_editor_still_opens(tmp_path):
    path = shutil.copytree(STARTER, tmp_path / "bundle") / MANIFEST_FILE
    path.write_text(path.read_text().replace("\n", "\r\n"), encoding="utf-8-sig")
    assert Bundle.open(path.parent).fingerprint == Bundle.open(STARTER).fingerprint


def test_a_runner_takes_more_pictures_than_a_batch_holds():
    bundle = Bundle.open(STARTER)
    model = bundle.manifest.members[0]
    pictures = np.random.default_rng(0).integers(
        0, 255, (20, model.side_px, model.side_px, 3), "u1"
    )
    with open_runners(bundle, Config()) as runners:
        together, alone = (
            runners[model.name].run(p)["logits"] for p in (pictures, pictures[18:19])
        )
    assert together.shape == (20, len(bundle.manifest.varieties))
    assert together[18] == pytest.approx(alone[0], abs=1e-4)


def test_a_model_that_gives_nan_is_a_fault_and_not_an_empty_belt():
    graph = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 17]>
        broken (uint8[N, 2, 2, 3] pictures_bgr) => (float[N, 2, 2, 3] scores) {
            values = Cast<to = 1>(pictures_bgr)
            scores = Div(values, values)
        }"""
    )
    runner = OnnxRunner("broken", InputShapes.of(2), graph.SerializeToString())
    with pytest.raises(BundleError, match="not numbers"):
        runner.run(np.zeros((1, 2, 2, 3), np.uint8))


@pytest.mark.skipif(not HAS_OPENVINO, reason="OpenVINO is for x86")
def test_openvino_passes_the_parity_gate(monkeypatch):
    monkeypatch.setattr("edge.runtime.backends.suits_this_cpu", lambda: True)
    bundle, samples = Bundle.open(STARTER), simulated_samples()
    with open_runners(bundle, Config()) as runners:
        for model in bundle.manifest.models:
            assert isinstance(runners[model.name], OpenVinoRunner)
            reference = cpu_runner(model, bundle.read(model.onnx))
            assert passes(parity_of(reference, runners[model.name], samples.batches(model.side_px)))
