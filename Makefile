# Every target sets up what it needs in .venv, and again only when pyproject.toml changes.
PYTHON ?= python3
BIN := .venv/bin

HAS_GPU := $(shell nvidia-smi -L 2>/dev/null | grep -m1 '^GPU')
# TensorRT for RTX compiles engines with no GPU, but exists only for x86-64.
RTX := $(if $(filter Linux-x86_64,$(shell uname -s)-$(shell uname -m)),.venv/.with-tensorrt-rtx)
TENSORRT := $(if $(HAS_GPU),.venv/.with-tensorrt,$(RTX))
DEMO_OUT := runs/demo/$(shell date +%Y%m%d-%H%M%S)

.PHONY: help demo test test-gpu engines lint bench
.NOTPARALLEL:

help:
	@echo "make demo      run on a sample video cut into two cameras"
	@echo "make engines   export, compile and verify the models (ARGS='--config site.yaml')"
	@echo "make test      the tests that need no GPU (ARGS='-k video')"
	@echo "make test-gpu  the tests that need an NVIDIA GPU"
	@echo "make lint      ruff and mypy"
	@echo "make bench     speed beside the peer; needs the reference data in CROSSCAM_DATA (ARGS='terrace')"

demo: .venv/.installed
	$(BIN)/python demo/footage.py runs/demo
	$(BIN)/crosscam run runs/demo/west.mp4 runs/demo/east.mp4 --video --out $(DEMO_OUT) $(ARGS)
	@echo "$$PWD/$(DEMO_OUT)/report.html"

engines: .venv/.installed $(TENSORRT)
	$(BIN)/crosscam engines $(ARGS)

test: .venv/.with-dev .venv/.with-mqtt .venv/.with-ray $(RTX)
	$(BIN)/pytest -m "not gpu" $(ARGS)

test-gpu: $(if $(HAS_GPU),.venv/.with-dev .venv/.with-tensorrt)
	$(if $(HAS_GPU),,$(error These tests need an NVIDIA GPU, and nvidia-smi lists none))
	$(BIN)/pytest -m gpu $(ARGS)

lint: .venv/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.with-bench
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Ultralytics needs OpenCV's desktop build, which does not load on a server with no libGL.
.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	$(BIN)/python -c "import cv2" 2>/dev/null || $(BIN)/pip install --force-reinstall --no-deps opencv-python-headless
	@touch $@

.venv/.with-%: .venv/.installed
	$(BIN)/pip install -e ".[$*]"
	@touch $@
