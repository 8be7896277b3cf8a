PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet $(PIP_FLAGS) --disable-pip-version-check -c constraints.txt

.PHONY: demo serve test lint lab data adapter scenario-models bench

demo: $(VENV)/.base
	@$(BIN)/dedupe-lab demo

serve: $(VENV)/.base
	@test -e reports/demo/demo.duckdb || $(BIN)/dedupe-lab demo
	@$(BIN)/dedupe-lab serve --store reports/demo/demo.duckdb

# Tests often wait for a server or a browser, so three workers keep two cores busy, and the short notebooks come last.
# The workers and the notebooks share one new cache, so that the sample is embedded once.
# A test runs the training notebook, with fewer steps.
test: $(VENV)/.dev
	cache=$$(mktemp -d) && trap 'rm -r "$$cache"' EXIT && \
	TEST_CACHE="$$cache" DEDUPE_LAB_CACHE_DIR="$$cache" OMP_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder \
		--nbval-lax --nbval-current-env --ignore tests/fixtures --ignore notebooks/10_training.ipynb tests notebooks

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: $(VENV)/.lab
	$(BIN)/jupyter lab --ServerApp.root_dir=. --LabApp.default_url=/lab/tree/notebooks

data: $(VENV)/.base
	$(BIN)/dedupe-lab data build data

adapter: $(VENV)/.lab
	OMP_NUM_THREADS=1 $(BIN)/python training/build.py

scenario-models: $(VENV)/.lab
	@test -n "$(DATA)" || { echo "usage: make scenario-models DATA=FOLDER"; exit 2; }
	$(BIN)/python training/fit_meanings.py
	$(BIN)/python training/fit_choices.py
	OMP_NUM_THREADS=1 $(BIN)/python training/fit_chances.py "$(DATA)"

bench: $(VENV)/.bench
	@test -n "$(DATA)" || { echo "usage: make bench DATA=FOLDER [LOGS=FOLDER] [STATIC=FOLDER]"; exit 2; }
	$(BIN)/python benchmarks/accuracy.py "$(DATA)"
	$(BIN)/python benchmarks/accuracy.py "$(DATA)" --policy fast --no-peers
	$(BIN)/python benchmarks/tuning.py "$(DATA)"
	$(BIN)/python benchmarks/calibration.py "$(DATA)"
	$(BIN)/python benchmarks/search.py "$(DATA)"
	$(BIN)/python benchmarks/suites.py "$(DATA)"
	$(BIN)/python benchmarks/speed.py "$(DATA)" $(if $(STATIC),--static "$(STATIC)")
	$(BIN)/python benchmarks/logs.py $(if $(LOGS),"$(LOGS)")
	$(BIN)/python benchmarks/serving.py "$(DATA)"
	$(BIN)/python benchmarks/kills.py "$(DATA)"

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(INSTALL) -e ".[server]"
	@touch $@

$(VENV)/.lab: pyproject.toml | $(BIN)/python
	$(INSTALL) -e ".[lab,models,server]"
	@touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(INSTALL) -e ".[$*]"
	@touch $@
