#!/usr/bin/env bash
# Packs the GPU benchmarks and all that they need, for a GPU machine that has no network.
# Usage: benchmarks/pack_for_gpu.sh PYTHON FOLDER [HAS]
# PYTHON is of that machine's version. HAS is its `pip list`: what that names is left out.
set -euo pipefail
python=$1 kit=$2 has=$(realpath "${3:-/dev/null}")
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
pip=("$work/venv/bin/pip" --quiet)
"$python" -m venv "$work/venv"
rm -rf "$kit/wheels"
mkdir -p "$kit/wheels"

# Packed so, it is two thirds the size of its wheels.
"${pip[@]}" install --no-compile --target "$work/tensorrt" tensorrt-rtx
tar --create --directory "$work/tensorrt" . |
    xz --x86 --lzma2=preset=9,dict=256MiB >"$kit/tensorrt.tar.xz" &
packing=$!

"${pip[@]}" wheel --wheel-dir "$kit/wheels" . opencv-python-headless mako pytools lap
"${pip[@]}" download --no-deps --dest "$kit/wheels" 'ultralytics<8.5' ultralytics-{thop,platform}
# OpenVINO serves only the CPU, and a machine without a screen cannot load OpenCV's window.
for name in openvino{,-telemetry} opencv-python $(cut --delimiter ' ' --fields 1 "$has"); do
    find "$kit/wheels" -iname "${name//[-.]/_}-[0-9]*" ! -name 'edge_grade-*' -delete
done

# pycuda has no wheels. It is linked with a stub of the driver, so that no GPU is needed here.
micromamba create --quiet --yes --prefix "$work/driver" --channel conda-forge cuda-driver-dev
"${pip[@]}" install numpy setuptools wheel
"${pip[@]}" download --no-deps --no-build-isolation --dest "$work" pycuda
tar --extract --file "$work"/pycuda-*.tar.gz --one-top-level="$work/pycuda" --strip-components 1
cat >"$work/pycuda/siteconf.py" <<END
CUDA_ROOT = "${CUDA_ROOT:-/usr/local/cuda}"
CUDADRV_LIB_DIR = ["$work/driver/lib/stubs"]
CUDA_ENABLE_CURAND = False
CXXFLAGS = ["-g0"]
END
"${pip[@]}" wheel --no-deps --no-build-isolation --wheel-dir "$kit/wheels" "$work/pycuda"
wait "$packing"

cp benchmarks/*.py "$kit"
cat >"$kit/run.sh" <<'END'
#!/usr/bin/env bash
# Installs into this folder, beside the machine's own packages, and runs gpu.py with the arguments.
set -euo pipefail
kit=$(dirname "$(realpath "$0")")
if ! [[ -x $kit/venv/bin/edge-grade ]]; then
    packages='import site; print(site.getsitepackages()[0])'
    python3 -m venv --without-pip "$kit/venv"
    own=$("$kit/venv/bin/python" -c "$packages")
    python3 -c "$packages" >"$own/machine.pth"
    tar --extract --file "$kit/tensorrt.tar.xz" --directory "$own"
    "$kit/venv/bin/python" -m pip install --quiet --no-index --no-deps --ignore-installed "$kit"/wheels/*
fi
exec "$kit/venv/bin/python" "$kit/gpu.py" --bundle starter "$@"
END
chmod +x "$kit/run.sh"
echo "Copy $kit to the GPU machine, and there run its run.sh."
