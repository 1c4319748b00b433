PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
READY := $(VENV)/.ready

.PHONY: demo test lint test-backends test-stacks e2e bench

demo: $(READY)
	$(BIN)/maf demo

test: $(READY)
	$(BIN)/pytest -q -n auto

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

BACKENDS := .cache/backends
SMOL := HuggingFaceTB/SmolLM2-360M-Instruct
.PHONY: test-clis test-ollama

test-backends: test-clis test-ollama

# The tests install the CLIs from npm, as the action does.
test-clis: $(READY)
	$(BIN)/pytest -q -m '' tests/backends/test_conformance.py tests/backends/test_clis.py

test-ollama: $(READY) $(BACKENDS)/ollama/bin/ollama $(BACKENDS)/smol/weights
	$(BIN)/pytest -q -m backends tests/backends/test_real_ollama.py

$(BACKENDS)/ollama/bin/ollama:
	micromamba create -q -y -p $(abspath $(BACKENDS))/ollama -c conda-forge 'ollama=0.24.0=cpu*'

$(BACKENDS)/smol/weights:
	$(PYTHON) -m venv $(BACKENDS)/hub
	$(BACKENDS)/hub/bin/python -m pip install -q huggingface_hub
	$(BACKENDS)/hub/bin/hf download $(SMOL) --local-dir $@.partial config.json model.safetensors \
		tokenizer.json tokenizer_config.json special_tokens_map.json
	mv $@.partial $@

STACKS := .cache/stacks
# The conda-forge programs that tests marked `stacks` need.
STACK_PROGRAMS := cosign

test-stacks: $(READY) $(STACKS)/.ready
	PATH="$(abspath $(STACKS))/bin:$$PATH" $(BIN)/pytest -q -m stacks

$(STACKS)/.ready: Makefile
	micromamba create -q -y -p $(abspath $(STACKS)) -c conda-forge $(STACK_PROGRAMS)
	touch $@

e2e: $(READY)
	tests/e2e/run $(BIN)/python -q

.PHONY: schemas
schemas: $(READY)
	$(BIN)/python -m maf_ci.config.schemas schemas

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@
