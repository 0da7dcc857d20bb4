PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint format

run: $(VENV)/.core
	$(BIN)/edge-grade run --out runs/overlay.mp4 $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix --select I .
	$(BIN)/ruff format .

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
	$(ensure_opencv)
	@touch $@ $(VENV)/.core
