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
STACK_PROGRAMS := actionlint cosign go-nocgo

OPENAPI := .cache/openapi/package/generated/api.github.com.json
GRAPHQL := .cache/graphql/package/schema.graphql
CONTRACTS := PYTEST_OPENAPI=$(abspath $(OPENAPI)) PYTEST_GRAPHQL=$(abspath $(GRAPHQL))
PNPM := .cache/pnpm/node_modules/.bin/pnpm
.PHONY: postgresql namespaces

# The action's default tests run again here, with every request held to GitHub's OpenAPI description or GraphQL schema.
test-stacks: $(READY) $(STACKS)/.ready $(OPENAPI) $(GRAPHQL) $(PNPM) postgresql namespaces embeddings runners plugins
	PATH="$(abspath $(STACKS))/bin:$(abspath $(dir $(PNPM))):$$PATH" $(CONTRACTS) \
		$(BIN)/pytest -q -n auto -m stacks
	$(CONTRACTS) $(BIN)/pytest -q -n auto tests/github

$(OPENAPI):
	mkdir -p .cache/openapi
	cd .cache/openapi && tar -xzf "$$(npm pack --silent @octokit/openapi@24.0.0)" package/generated/$(@F) && rm *.tgz

$(GRAPHQL):
	mkdir -p .cache/graphql
	cd .cache/graphql && tar -xzf "$$(npm pack --silent @octokit/graphql-schema@16.0.0)" package/$(@F) && rm *.tgz

$(PNPM):
	npm install --silent --no-audit --no-fund --prefix .cache/pnpm pnpm@10

# The JavaScript runners, versions of Node and plugins of pytest that tests/checks/test_runners.py drives.
RUNNERS := .cache/runners
PACKAGES_oldest := vitest@1 jest@22
PACKAGES_older := jest@29 vitest@3 vite@6 mocha@11 mock-fs@5 typescript@5
PACKAGES_middle := vitest@4 mocha@3
PACKAGES_newer := jest@30 vitest@5 @vitest/coverage-v8@5 mocha@12 typescript@7 @fast-check/jest@2

.PHONY: runners
runners: $(foreach set,oldest older middle newer,$(RUNNERS)/$(set)/node_modules) $(foreach major,20 22 24,$(RUNNERS)/node$(major))
runners: $(RUNNERS)/python/.ready

$(RUNNERS)/python/.ready: | $(READY)
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/pip install -q pytest pytest-rerunfailures flaky pyfakefs freezegun pytest-cov pytest-xdist
	touch $@

$(RUNNERS)/node%:
	micromamba create -q -y -p $(abspath $@) -c conda-forge nodejs=$*

$(RUNNERS)/%/node_modules: | $(RUNNERS)/node24
	PATH="$(abspath $(RUNNERS))/node24/bin:$$PATH" npm install --silent --no-audit --no-fund --prefix $(@D) $(PACKAGES_$*)

# The plugins that tests/plugin/test_neighbours.py runs goldens beside. In the venv they would act on every test.
PLUGINS := .cache/plugins
.PHONY: plugins
plugins: $(PLUGINS)/.ready

$(PLUGINS)/.ready: | $(READY)
	$(BIN)/python -m pip install -q --upgrade --target $(@D) \
		pytest-asyncio pytest-cov pytest-html pytest-randomly pytest-rerunfailures pytest-timeout
	touch $@

.PHONY: embeddings
embeddings: $(READY)
	$(BIN)/python -m pip install -q -e '.[embeddings]'

postgresql:
	ls /usr/lib/postgresql/*/bin/initdb || { apt-get update -q && apt-get install -q -y postgresql; }

namespaces:
	command -v bwrap && command -v ip || { apt-get update -q && apt-get install -q -y bubblewrap iproute2; }

$(STACKS)/.ready: Makefile
	micromamba create -q -y -p $(abspath $(STACKS)) -c conda-forge $(STACK_PROGRAMS)
	touch $@

e2e: $(READY)
	tests/e2e/run $(BIN)/python -q

.PHONY: schemas
schemas: $(READY)
	$(BIN)/python -m maf_ci.config.schemas schemas
	$(BIN)/python -m tests.docs.reference

bench: $(READY) $(STACKS)/.ready
	$(BIN)/python -m benchmarks.runs
	$(BIN)/python benchmarks/scan.py
	PATH="$(abspath $(STACKS))/bin:$$PATH" $(BIN)/python benchmarks/verify.py
	$(BIN)/python benchmarks/startup.py
	$(BIN)/python benchmarks/corpus.py
	$(BIN)/python -m benchmarks.memory --graph

.PHONY: fuzz
FUZZ_SECONDS ?= 120
fuzz: $(READY)
	$(BIN)/python -m pip install -q atheris
	mkdir -p .cache/fuzz
	for target in comments calls output reports answers; do \
		$(BIN)/python -m benchmarks.fuzz $$target -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=.cache/fuzz/ || exit; \
	done

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@
