"""edge-grade check, against files laid out as a Jetson has them."""

import grp
import os
import sys
from types import SimpleNamespace

import pytest

from edge.commands import checks, machine
from edge.commands.machine import MachineError
from edge.settings.config import Config
from edge.system.jetson import Jetson

ORIN_NANO_MODES = """\
# < POWER_MODEL ID=9 NAME=99W >
< PARAM TYPE=FILE NAME=CPU_ONLINE >
CORE_0 /sys/devices/system/cpu/cpu0/online

< POWER_MODEL ID=0 NAME=15W >
CPU_ONLINE CORE_0 1
< POWER_MODEL ID=1 NAME=25W >
< POWER_MODEL ID=2 NAME=MAXN_SUPER >
< POWER_MODEL ID=3 NAME=7W >
< POWER_MODEL ID=4 NAME=PACKHOUSE >
< PM_CONFIG DEFAULT=1 >
"""


def lay_out(root, release="R36 (release), REVISION: 4.3", status="pmode:0002", free_kb=5_000_000):
    files = {
        "etc/nv_tegra_release": f"# {release}, GCID: 38968081, BOARD: generic, EABI: aarch64\n",
        "etc/nvpmodel.conf": ORIN_NANO_MODES,
        "var/lib/nvpmodel/status": status,
        "proc/device-tree/model": "NVIDIA Jetson Orin Nano Developer Kit\0",
        "proc/meminfo": f"MemTotal: 7802816 kB\nMemFree: 9 kB\nMemAvailable:    {free_kb} kB\n",
    }
    for name, content in files.items():
        if content:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(content)
    return root


def outcome(check, *arguments, **options):
    try:
        return f"ok {check(*arguments, **options)}"
    except MachineError as error:
        return f"FAULT {error}"


@pytest.mark.parametrize(
    ("release", "verdict", "words"),
    [
        ("R35 (release), REVISION: 4.1", "FAULT", "(JetPack 5), whose TensorRT is too old. Flash"),
        ("R36 (release), REVISION: 3.0", "FAULT", "L4T 36.3.0 (JetPack 6.0)"),
        ("R36 (release), REVISION: 4.0", "ok", "Developer Kit has L4T 36.4.0 (JetPack 6.1"),
        ("R38 (release), REVISION: 2.1", "ok", "JetPack 7"),
        ("R39 (release), REVISION: 2.0", "ok", "JetPack 7"),
        ("scribble", "FAULT", "--reinstall nvidia-l4t-core"),
    ],
)
def test_jetpack_is_judged_by_its_release_file(tmp_path, release, verdict, words):
    said = outcome(machine.jetpack, Jetson.read(lay_out(tmp_path, release=release)))
    assert said.startswith(verdict)
    assert words in said


@pytest.mark.parametrize(
    ("status", "verdict", "ending"),
    [
        ("pmode:0002", "ok", "MAXN_SUPER"),
        ("pmode:0001 fmode:quiet", "ok", "25W"),
        (None, "ok", "25W"),
        ("pmode:0004", "ok", "PACKHOUSE"),
        ("pmode:0000", "FAULT Power mode 15W", "sudo nvpmodel -m 1"),
        ("pmode:0003", "FAULT Power mode 7W", "sudo nvpmodel -m 1"),
        ("pmode:0009", "FAULT", "sudo nvpmodel -m ID."),
    ],
)
def test_a_low_power_mode_is_named_with_a_better_one(tmp_path, status, verdict, ending):
    said = outcome(machine.power, Jetson.read(lay_out(tmp_path, status=status)))
    assert said.startswith(verdict)
    assert said.endswith(ending)


@pytest.mark.parametrize(
    ("version", "place", "said"),
    [
        ("10.3.0", "/usr/lib", "ok TensorRT 10.3.0"),
        ("10.13.3.9", "/usr/lib", "ok TensorRT 10.13.3.9"),
        ("8.6.2", "/usr/lib", "FAULT TensorRT 8.6.2 is older than 10.3. Upgrade"),
        ("11.2.0", "/opt/venv/lib", "FAULT TensorRT 11.2.0 comes from pip"),
        (None, None, "FAULT Cannot load TensorRT"),
    ],
)
def test_tensorrt_must_be_jetpack_s_own_and_recent(monkeypatch, version, place, said):
    library = version and SimpleNamespace(__version__=version, __file__=f"{place}/tensorrt.py")
    monkeypatch.setitem(sys.modules, "tensorrt", library)
    monkeypatch.setattr(sys, "prefix", "/opt/venv")
    assert outcome(machine.tensorrt).startswith(said)


@pytest.mark.parametrize(
    ("held", "ending"),
    [
        ([44, 104], "is in video and render"),
        ([44], "usermod -aG render"),
        ([], "usermod -aG video,render"),
    ],
)
def test_missing_groups_are_named(monkeypatch, held, ending):
    known = [
        grp.struct_group((name, "x", id_, [])) for name, id_ in (("video", 44), ("render", 104))
    ]
    monkeypatch.setattr(grp, "getgrall", lambda: known)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(os, "getegid", lambda: 1000)
    monkeypatch.setattr(os, "getgroups", lambda: held)
    assert ending in outcome(machine.groups)


def test_every_fault_of_a_badly_set_up_jetson_is_found(tmp_path, monkeypatch):
    root = lay_out(tmp_path, "R36 (release), REVISION: 3.0", "pmode:0003", free_kb=900_000)
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setattr("cv2.videoio_registry.hasBackend", lambda _: False)
    monkeypatch.setattr(checks, "MIN_FREE_BYTES", 10**18)
    findings = checks.run_checks(Config(source="csi:0", state=tmp_path), root)
    faults = {finding.subject: finding.detail for finding in findings if not finding.sound}
    assert set(faults) - {"groups"} == {
        *("jetpack", "trt", "power", "opencv", "memory", "camera", "gpu", "disk")
    }
    assert "uninstall opencv-python" in faults["opencv"]
    assert "Only 0.9 GB is available" in faults["memory"]


def test_a_jetson_s_idle_gpu_is_a_fault(tmp_path, monkeypatch):
    gpu = SimpleNamespace(name=lambda: "Orin")
    monkeypatch.setattr("edge.runtime.tensorrt_runner.first_gpu", lambda: (None, gpu))
    findings = checks.run_checks(Config(state=tmp_path), lay_out(tmp_path))
    found = {finding.subject: finding for finding in findings}
    assert all(found[subject].sound for subject in ("jetpack", "power", "memory", "bundle"))
    assert not found["gpu"].sound
    assert "edge-export --target jetson" in found["gpu"].detail


def test_an_opencv_that_numpy_2_broke_is_a_finding_and_no_traceback(commands):
    broken = 'raise ImportError("numpy.core.multiarray failed to import")'
    (commands.folder / "cv2.py").write_text(broken)
    commands.environment["PYTHONPATH"] = str(commands.folder)
    found = commands.run("edge-grade", "check", fails=True).stdout
    assert "FAULT opencv  Cannot load OpenCV" in found
    assert "install 'numpy<2'" in found
    assert "ok    disk" in found
