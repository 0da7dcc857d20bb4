"""What a Jetson says about itself, in the files that JetPack keeps. None of them needs root."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path("/")
RELEASE_FILE = "etc/nv_tegra_release"
MODEL_FILE = "proc/device-tree/model"
POWER_MODES_FILE = "etc/nvpmodel.conf"
POWER_STATUS_FILE = "var/lib/nvpmodel/status"

BUILD_ENGINES = "Build engines with edge-export --target jetson --out DIR, and set 'bundle' to DIR."

# The first release of Jetson Linux (L4T) in each JetPack, newest first.
JETPACKS = (((38,), "7"), ((36, 4), "6.1 or later"), ((36,), "6.0"), ((34,), "5"), ((), "4"))


def is_jetson(root: Path = ROOT) -> bool:
    return (root / RELEASE_FILE).exists()


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip("\0\n")
    except OSError:
        return ""


@dataclass(frozen=True)
class PowerMode:
    id: int
    name: str

    @property
    def budget_w(self) -> float | None:
        """None for a mode that the owner has made and named freely."""
        if "MAXN" in self.name:
            return math.inf
        watts = re.search(r"([0-9]+)W", self.name)
        return int(watts[1]) if watts else None


@dataclass(frozen=True)
class Jetson:
    model: str
    l4t: tuple[int, ...]  # empty if the release file cannot be understood
    power_modes: tuple[PowerMode, ...]
    power_mode: PowerMode | None

    @classmethod
    def read(cls, root: Path = ROOT) -> Jetson:
        release = re.search(
            r"R([0-9]+) \(release\), REVISION: ([0-9.]+)", _text(root / RELEASE_FILE)
        )
        modes_text = _text(root / POWER_MODES_FILE)
        declared = re.findall(r"(?m)^<\s*POWER_MODEL\s+ID=([0-9]+)\s+NAME=([^\s>]+)", modes_text)
        modes = {int(number): PowerMode(int(number), name) for number, name in declared}
        chosen = re.search(r"pmode:([0-9]+)", _text(root / POWER_STATUS_FILE)) or re.search(
            r"(?m)^<\s*PM_CONFIG\s+DEFAULT=([0-9]+)", modes_text
        )
        return cls(
            _text(root / MODEL_FILE) or "Jetson",
            tuple(map(int, re.findall(r"[0-9]+", release[0]))) if release else (),
            tuple(modes.values()),
            modes.get(int(chosen[1])) if chosen else None,
        )

    @property
    def better_power_mode(self) -> PowerMode | None:
        """MAXN has no budget, and may throttle in a closed box. The highest budget is enough."""
        now_w = self.power_mode.budget_w if self.power_mode else None
        higher = [m for m in self.power_modes if now_w and now_w < (m.budget_w or 0) < math.inf]
        return max(higher, key=lambda mode: mode.budget_w or 0, default=None)

    @property
    def jetpack(self) -> str:
        return next(name for first, name in JETPACKS if self.l4t >= first)
