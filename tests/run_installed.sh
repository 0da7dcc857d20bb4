#!/usr/bin/env bash
# Runs the unit's commands from an installed wheel, and counts a belt.
# Usage: tests/run_installed.sh PYTHON...   (the command that starts that installation's Python)
set -euo pipefail
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT
python=("$@")
grade() { "${python[@]}" -c 'from edge.commands.cli import main; main()' "$@"; }

"${python[@]}" -c 'import platform as p; print(p.machine(), p.python_version())'
grade --version
# A short belt, since one search takes an emulator many seconds.
echo '{source: belt.mp4, bundle: bundle, state: state, simulator: {stops: false}}' >config.yaml
grade simulate --config config.yaml --out belt.mp4 --fruit 3 --step 1.2 --seed 3
for arguments in "--from starter --out bundle" "--refresh --config config.yaml"; do
    # shellcheck disable=SC2086
    "${python[@]}" -c 'from export.cli import main; main()' --target cpu $arguments
done
grade run --config config.yaml --headless --require-source --json | tee fruit.jsonl | cut -c1-160
(($(wc -l <fruit.jsonl) == 3))
(($(grade report --config config.yaml --format csv | wc -l) == 4))
echo "All 3 fruit were counted and reported."
