#!/usr/bin/env bash
# Packs benchmarks/gpu.py and all that it needs, for a GPU machine that has no network.
# Usage: benchmarks/pack_for_gpu.sh PYTHON FOLDER   (PYTHON is of that machine's version)
set -euo pipefail
python=$1 kit=$2
cd "$(dirname "$0")/.."

mkdir -p "$kit/wheels"
"$python" -m pip wheel --quiet --wheel-dir "$kit/wheels" . opencv-python-headless \
    tensorrt-rtx mako pytools setuptools wheel
# It is compiled against the GPU machine's own CUDA toolkit.
"$python" -m pip download --quiet --no-deps --dest "$kit/wheels" pycuda
cp benchmarks/{commands,gpu,jetson}.py "$kit"
cat >"$kit/run.sh" <<'END'
#!/usr/bin/env bash
# Installs into this folder and runs. The arguments are gpu.py's.
set -euo pipefail
kit=$(dirname "$(realpath "$0")")
pip=("$kit/venv/bin/pip" install --quiet --no-index --find-links "$kit/wheels")
python3 -m venv "$kit/venv"
"${pip[@]}" edge-grade tensorrt-rtx mako pytools setuptools wheel
"${pip[@]}" --force-reinstall --no-deps opencv-python-headless
PATH=/usr/local/cuda/bin:$PATH "${pip[@]}" --no-build-isolation pycuda ||
    echo "Warning: pycuda did not build. It needs the CUDA toolkit and a compiler." >&2
exec "$kit/venv/bin/python" "$kit/gpu.py" --bundle starter "$@"
END
chmod +x "$kit/run.sh"
echo "Copy $kit to the GPU machine, and there run its run.sh."
