PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
BENCHMARKS := $(basename $(notdir $(shell grep -l __main__ benchmarks/*.py)))

.PHONY: demo test lint bench constraints

demo: $(VENV)/.installed
	$(BIN)/rainfront demo $(ARGS)

# Many tests wait for a server, so three run at once even on two cores.
test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Runs them all, and fails if any has missed its target.
bench: $(VENV)/.installed-dev
	@status=0; for name in $(BENCHMARKS); do \
		$(BIN)/python -m benchmarks.$$name || status=1; \
	done; exit $$status

# Pins what the environment holds, after adding whatever pyproject.toml newly asks for.
constraints: | $(BIN)/python
	$(INSTALL) --editable '.[dev,peers]'
	$(BIN)/python -m pip list --format=freeze --exclude rainfront --exclude pip \
		--exclude setuptools > $(VENV)/pins
	{ echo '# The versions that are tested. Written by `make constraints`.'; \
		sed 's/+.*//' $(VENV)/pins; } > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --constraint constraints.txt --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --constraint constraints.txt --editable '.[dev]'
	$(INSTALL) --constraint constraints.txt --editable '.[peers]' \
		|| echo 'pysteps needs a C compiler; the tests that compare with it will skip'
	touch $@ $(VENV)/.installed
