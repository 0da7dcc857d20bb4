PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
JETPACK6 ?= .venv-jetpack6
# A real RTSP server. Its test is skipped without it.
MEDIAMTX := $(VENV)/mediamtx/bin/mediamtx
INSTALLED ?= /opt/edge-grade

.PHONY: run test lint format test-heavy test-long test-jetpack6 test-llama resolve-aarch64 jetson-test \
	test-python312 test-aarch64 test-gpu gpu-kit

run: $(VENV)/.core
	$(BIN)/edge-grade run --out runs/overlay.mp4 $(ARGS)

test: $(VENV)/.dev $(if $(shell command -v micromamba),$(MEDIAMTX))
	PATH=$$PATH:/usr/sbin:$(abspath $(dir $(MEDIAMTX))) OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

# Engine builds, fresh installs and training in two processes.
test-heavy:
	$(MAKE) test ARGS="-m heavy $(ARGS)"

# The kills, the season and the sorter's full runs. They print their figures.
test-long: $(VENV)/.dev
	$(BIN)/pytest -m long --capture no $(ARGS)

$(MEDIAMTX): | $(BIN)/pip
	micromamba create --quiet --yes --prefix $(abspath $(VENV))/mediamtx --channel conda-forge mediamtx

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/shellcheck .ci/run systemd/*.sh tests/*.sh benchmarks/*.sh

format: $(VENV)/.dev
	$(BIN)/ruff check --fix --select I .
	$(BIN)/ruff format .

# The service as JetPack 6 has it: Python 3.10, numpy 1.26, OpenCV 4.8 and no torch.
JETPACK6_TESTS ?= tests/edge
test-jetpack6: $(JETPACK6)/.ready
	$(JETPACK6)/bin/pytest --numprocesses 2 $(JETPACK6_TESTS) $(ARGS)

# Real llama.cpp. On its own, since the model gets only the time that nothing else wants.
test-llama: $(JETPACK6)/.ready $(JETPACK6)/small.gguf
	SMALL_GGUF=$(abspath $(JETPACK6))/small.gguf $(JETPACK6)/bin/pytest tests/edge/test_wording.py tests/plant/test_note_on_screen.py $(ARGS)

$(JETPACK6)/small.gguf: | $(JETPACK6)/bin/pip $(VENV)/.dev
	tests/make_small_gguf.sh $(BIN)/python $(JETPACK6)/bin $@

# A Jetson should have nothing to compile but pycuda and llama.cpp. Python and glibc are JetPack's.
resolve = $(BIN)/python -c 'import importlib.metadata as m; print(*m.requires("edge-grade"), "numpy<2", sep="\n")' \
	| grep -v 'extra ==' | $(BIN)/uv pip compile - --only-binary :all: --no-annotate --no-header \
	--python $(BIN)/python --python-version $(1) --python-platform aarch64-manylinux_$(2)
resolve-aarch64: $(VENV)/.dev
	$(call resolve,3.10,2_35)
	$(call resolve,3.12,2_39)

# The installed service on JetPack 7's Python.
test-python312:
	micromamba create --quiet --yes --prefix $(abspath .venv-python312) --channel conda-forge python=3.12 pip
	.venv-python312/bin/pip install --quiet .
	tests/run_installed.sh $(abspath .venv-python312)/bin/python

# The installed service on JetPack 6's Python and aarch64 wheels, under qemu-user-static.
ARM := $(abspath .venv-aarch64)
test-aarch64: $(VENV)/.dev
	CONDA_OVERRIDE_GLIBC=2.35 micromamba create --quiet --yes --no-pyc --prefix $(ARM) --platform linux-aarch64 \
		--channel conda-forge python=3.10 sysroot_linux-aarch64=2.34
	set -f; for packages in '. numpy<2' '--reinstall --no-deps opencv-python-headless==4.8.*'; do \
		$(BIN)/uv pip install --quiet --python $(BIN)/python --python-version 3.10 \
		--python-platform aarch64-manylinux_2_34 --target $(ARM)/lib/python3.10/site-packages $$packages || exit; done
	tests/run_installed.sh qemu-aarch64-static -L $(ARM)/aarch64-conda-linux-gnu/sysroot \
		-E LD_LIBRARY_PATH=$(ARM)/lib $(ARM)/bin/python

# All that needs a GPU: here, or packed for a machine that has no network.
test-gpu: $(VENV)/.core
	$(BIN)/python -c 'import pycuda' 2>/dev/null || $(BIN)/pip install --quiet --editable '.[cuda]'
	$(BIN)/python benchmarks/gpu.py $(ARGS)

gpu-kit:
	benchmarks/pack_for_gpu.sh $(PYTHON) $(abspath runs/gpu-kit) $(HAS)

# For a Jetson, after systemd/install.sh. Root reads the line's settings and tries the unit.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
jetson-test:
	@mkdir -p runs
	@$(SUDO) $(INSTALLED)/bin/python -B benchmarks/jetson.py $(ARGS)

# A Jetson's TensorRT and OpenCV come from JetPack, outside the venv.
$(BIN)/pip:
	$(PYTHON) -m venv $(if $(wildcard /etc/nv_tegra_release),--system-site-packages) $(VENV)

# opencv-python does not load on a machine that has no desktop libraries.
define ensure_opencv
	@$(BIN)/python -c 'import cv2' 2>/dev/null || { \
		echo 'No desktop libraries here: installing OpenCV without its window.'; \
		$(BIN)/pip install --quiet --force-reinstall --no-deps opencv-python-headless; }
endef

$(VENV)/.core: setup.py | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	$(ensure_opencv)
	@touch $@

$(VENV)/.dev: setup.py | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[train,dev]'
	@# The heat map's reference. Its own requirements would replace OpenCV with the headless one.
	$(BIN)/pip install --quiet --no-deps grad-cam ttach
	@# It is compiled, so without GLib's headers the GenICam tests are skipped.
	@! pkg-config --exists gobject-introspection-1.0 cairo || $(BIN)/pip install --quiet --editable '.[genicam]'
	$(ensure_opencv)
	@touch $@ $(VENV)/.core

$(JETPACK6)/bin/pip:
	micromamba create --quiet --yes --prefix $(abspath $(JETPACK6)) --channel conda-forge python=3.10 pip \
		numpy=1.26 llama-cpp-python 'llama.cpp=*=cpu*'

$(JETPACK6)/.ready: setup.py | $(JETPACK6)/bin/pip
	$(JETPACK6)/bin/pip install --quiet --editable . pytest pytest-xdist playwright 'numpy==1.26.*' 'opencv-python==4.8.*'
	@touch $@
