"""Prints the board's power mode, and a better one's name and number, if there is a better one.

Usage: python3 systemd/power_mode.py ROOT
It needs only the checkout, so that install.sh can ask before anything is installed.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from edge.system.jetson import Jetson

board = Jetson.read(Path(sys.argv[1]))
if board.power_mode and (better := board.better_power_mode):
    print(board.power_mode.name, better.name, better.id)
