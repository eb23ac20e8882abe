# Every target sets up what it needs in $(VENV). Only gpu-check uses the machine's own Python.
PYTHON ?= python3
VENV ?= .venv
TORCH ?= torch==2.13.0
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Test processes share the cores, so their idle threads must not spin.
PYTEST := OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -q
KERNEL_TESTS := test/kernels test/test_consistency.py
NATIVE_SOURCES = $(shell find csrc metal test -name '*.cpp' -o -name '*.h' -o -name '*.mm')

.PHONY: build demo test test-emulator test-isas sanitize lint format bench check-metal \
        check-install gpu-check

$(VENV)/.base: setup.py
	$(PYTHON) -m venv $(VENV)
	$(PIP) '$(TORCH)' 'setuptools>=70.1' ninja
	$(PIP) --no-build-isolation --editable .
	touch $@

# An extra of pyproject.toml.
$(VENV)/.extra-%: pyproject.toml | $(VENV)/.base
	$(PIP) --no-build-isolation --editable '.[$*]'
	touch $@
.PRECIOUS: $(VENV)/.extra-%

build: $(VENV)/.base
	$(BIN)/python tools/native_build.py --into torch_mpsx

demo: build
	$(BIN)/python examples/sensor_readings.py

test: build $(VENV)/.extra-test $(VENV)/.extra-libraries
	$(PYTEST) -n $(JOBS) --dist loadfile --ignore test/metal

test-emulator: build $(VENV)/.extra-test
	MPSX_ENGINE=emulator EXAMPLES=15 $(PYTEST) -n $(JOBS) -m 'not slow' test/kernels
	MPSX_ENGINE=emulator $(BIN)/python -m torch_mpsx check --samples 3

# The instruction sets that this CPU has but would not choose.
test-isas: build $(VENV)/.extra-test
	case "$$($(BIN)/python -m torch_mpsx info)" in \
	  *avx512*) lower='avx2 sse2';; *avx2*) lower=sse2;; *) lower=;; esac; \
	for isa in $$lower; do \
	  MPSX_HOST_ISA=$$isa EXAMPLES=40 $(PYTEST) -n $(JOBS) -m 'not slow' test/kernels || exit; \
	done

sanitize: $(VENV)/.base $(VENV)/.extra-test
	EXAMPLES=25 $(BIN)/python tools/sanitize.py -q -n $(JOBS) -m 'not slow' test/kernels \
	  test/device/test_memory.py test/device/test_delegation.py
	MPSX_ENGINE=emulator $(BIN)/python tools/sanitize.py -q -n $(JOBS) -k 'strateg or bad_bounds' \
	  test/kernels

lint: $(VENV)/.extra-lint $(VENV)/.extra-libraries $(VENV)/.extra-bench
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE_SOURCES)

format: $(VENV)/.extra-lint
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(NATIVE_SOURCES)

bench: build $(VENV)/.extra-bench $(VENV)/.extra-libraries
	$(BIN)/python -m torch_mpsx bench --json build/kernels.json
	$(BIN)/python -m torch_mpsx bench --suite scripts --json build/scripts.json
	$(BIN)/python benchmarks/chart.py build/kernels.json build/scripts.json docs/speed.svg

check-metal: build $(VENV)/.extra-test
	command -v clang-19 llvm-nm-19 >/dev/null || tools/apt-install clang-19 llvm-19
	$(PIP) -r test/metal/requirements.txt
	$(PYTEST) test/metal

check-install: build $(VENV)/.extra-test
	$(PYTEST) test/test_install.py --every-install

# For a machine with an NVIDIA GPU, torch, ninja, pytest-xdist and hypothesis, and no network.
# WHEELS may name a directory with what it lacks, such as expecttest.
GPU := MPSX_ENGINE=cuda PYTHONUNBUFFERED=1 PYTHONPATH=$(CURDIR):$(CURDIR)/build/site
gpu-check:
	$(PYTHON) tools/native_build.py --into torch_mpsx
	$(if $(WHEELS),$(PYTHON) -m pip install -q --no-index --no-deps --upgrade --target build/site $(WHEELS)/*.whl)
	$(GPU) $(PYTHON) -m torch_mpsx info
	status=0; \
	$(GPU) timeout 180 $(PYTHON) -m pytest -q -n 8 --tb=short $(KERNEL_TESTS) test/device || status=1; \
	$(GPU) PYTORCH_NO_CUDA_MEMORY_CACHING=1 timeout 50 compute-sanitizer --error-exitcode 1 \
	  $(PYTHON) -m pytest -q test/kernels/test_gpu_strategies.py || status=1; \
	$(GPU) timeout 230 $(PYTHON) -m torch_mpsx bench --json build/kernels.json || status=1; \
	exit $$status
