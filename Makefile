PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
QUARTO := $(if $(shell command -v quarto),,.tools/quarto)
WITH_QUARTO := $(if $(QUARTO),micromamba run -p $(CURDIR)/$(QUARTO))

.PHONY: demo test test-install test-site lint export check-export docs readme lab bench reproduce

demo: .venv/has-base
	$(BIN)/robustfi demo

# The workers fill the cores, so threads of BLAS and OpenMP would only wait for each other.
test: .venv/has-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile

test-install: .venv/has-dev
	$(BIN)/pytest -q -m install tests

test-site: docs
	$(BIN)/pytest -q -m site tests

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The modules and their compiled kernels go first, so that a deleted notebook leaves none behind.
export: .venv/has-dev
	find robustfi \( -name '*.py' -o -name '*.nb[ic]' \) -delete
	$(BIN)/nbdev-clean
	$(BIN)/python tools/fold_cells.py
	$(BIN)/nbdev-export
	$(BIN)/python tools/reference.py

check-export: export
	@test -z "$$(git status --porcelain)" || { git status --short; echo "Run 'make export' and commit."; exit 1; }

docs: .venv/has-dev $(QUARTO)
	$(WITH_QUARTO) $(BIN)/nbdev-docs

readme: .venv/has-dev $(QUARTO)
	$(WITH_QUARTO) $(BIN)/nbdev-readme
	perl -pi -e 's#\]\(([\w/]+\.(ipynb|md))#](nbs/$$1#g' README.md

lab: .venv/has-dev .venv/has-lab
	$(BIN)/jupyter lab --allow-root nbs/quick_start.ipynb

bench: .venv/has-dev .venv/has-bench
	$(BIN)/python -m benchmarks $(ONLY)

# The studies write their tables, then the chapters redraw from them.
reproduce: .venv/has-dev .venv/has-bench
	$(BIN)/python -c "from robustfi.experiments.reproduce import reproduce; reproduce('robustfi/data/results', '$(ONLY)'.split())"
	$(BIN)/jupyter execute --inplace nbs/book/*.ipynb nbs/reference/accuracy.ipynb nbs/reference/zhang_tables.ipynb
	$(BIN)/nbdev-clean

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/has-base: settings.ini | .venv/pyvenv.cfg
	$(BIN)/pip install -q -e .
	touch $@

.venv/has-%: settings.ini | .venv/pyvenv.cfg
	$(BIN)/pip install -q -e '.[$*]'
	touch $@

.tools/quarto:
	@command -v micromamba >/dev/null || { echo "The site needs Quarto: install it, or micromamba to fetch it."; exit 1; }
	micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge quarto
