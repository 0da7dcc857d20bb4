"""The two ways to install, each into a new venv outside the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.conftest import REPOSITORY, Commands

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("clone")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=REPOSITORY, text=True).split("\0"):
        if (REPOSITORY / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_install_without_torch_grades_a_photo_and_a_video(
    way, clone, tmp_path, photos, belt_video
):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    installed = Commands(tmp_path, tmp_path / "venv" / "bin")
    package = f"git+{clone.as_uri()}"
    if way == "wheel":
        build = [sys.executable, "-m", "build", "--outdir", tmp_path / "dist", clone]
        subprocess.run(build, check=True, capture_output=True)
        (package,) = (tmp_path / "dist").glob("*.whl")
    installed.run("pip", "install", "--no-compile", package)

    assert "torch" not in installed.run("pip", "list").stdout
    (photo,) = installed.json_lines("image", photos / "cutouts_grocery" / "Lemon.jpg")
    assert [fruit["variety"] for fruit in photo["fruits"]] == ["Lemon"]
    assert len(installed.json_lines("run", "--source", belt_video)) == 24
    installed.run("edge-export", "--target", "cpu")
    refusal = installed.run("edge-train", "detector", "--data", ".", "--out", "run", fails=True)
    assert "pip install '.[train]'" in refusal.stderr
