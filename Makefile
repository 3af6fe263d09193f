# `make run` and `make test` set up all they need, given Python and a C++ compiler.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# A Jetson's OpenCV and TensorRT come from apt, so its environment must see the system's packages.
JETSON := $(findstring tegra,$(shell uname -r))
BUILD_INPUTS := pyproject.toml CMakeLists.txt $(wildcard runtime/kernels/*)

# Handed to the shell as a variable, so that nothing in a name or a URL is read as code.
export CBOF_SOURCE := $(value SOURCE)
unexport SOURCE

.PHONY: run test lint clean

run: $(VENV)/runtime.installed
ifeq ($(value SOURCE),)
	$(BIN)/cbof demo --overwrite --out cbof-demo.jsonl $(ARGS)
else
	@$(BIN)/cbof run $(ARGS) -- "$$CBOF_SOURCE"
endif

test: $(VENV)/dev.installed
	$(BIN)/python -m pytest $(ARGS)

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf $(VENV) build dist

$(BIN)/python:
	@$(PYTHON) -m venv $(if $(JETSON),--system-site-packages) $(VENV)
	@# Ubuntu 22.04's pip lets the system's old packages into a build.
	@$(BIN)/pip install --quiet "pip>=23" >&2

$(VENV)/runtime.installed: $(BUILD_INPUTS) | $(BIN)/python
	@echo "Building cbof in $(VENV)" >&2
	@$(BIN)/pip install --quiet --editable . >&2
	@touch $@

$(VENV)/dev.installed: $(BUILD_INPUTS) constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[train,synth,mavlink,dev]"
	@touch $@ $(VENV)/runtime.installed
