# A convenience: the README gives the same commands for pip alone.
PYTHON ?= python3
BIN := .venv/bin
DEMO := runs/demo
# More flags for the demo's training, as in `make demo TRAIN="--minutes 2"`.
TRAIN ?=
# Files are handed to the workers in the order that tests/conftest.py gives them.
PYTEST := $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

FLOOR_TESTS ?= tests/training/test_commands.py tests/training/test_export.py \
	tests/training/test_export_failures.py \
	tests/library/test_analysis.py tests/data/test_tfds.py tests/serving/test_own_files.py
REQUIREMENTS := setup.py distributions/shared.py requirements-serving.txt
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: install install-dev demo docs lint test test-slow test-floors browser bytecode constraints

install: .venv/installed
install-dev: .venv/installed-dev

.venv/installed: $(REQUIREMENTS) constraints.txt requirements-teacher.txt
	@$(PYTHON) -c 'import sys; sys.version_info[:2] in [(3, 11), (3, 12)] or \
		sys.exit("Python 3.11 or 3.12 is needed; name one, as in: make demo PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e .
	$(BIN)/pip install --no-deps -r requirements-teacher.txt
	touch $@

# torch, and the CUDA 13 that PyPI gives it, go into a folder at the end of Python's path.
# There they cannot overwrite the CUDA 12 of the `gpu` extra.
.venv/installed-dev: .venv/installed
	$(BIN)/pip install -c constraints.txt -e ".[dev]"
	$(BIN)/pip install -c constraints.txt --no-compile --upgrade --target .venv/torch torch
	echo ../../../torch > $$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/torch.pth
	touch $@

demo: install
	$(BIN)/python -m training.pgm --strategy mirrored --out $(DEMO) $(TRAIN)
	test -d $(DEMO)/puzzles || $(BIN)/python -m training.data generate pgm --split test --count 4 --out $(DEMO)/puzzles
	$(BIN)/python -m serving score $(DEMO)/puzzles --model $(DEMO) --plot $(DEMO)/answers.png

docs: install
	$(BIN)/pip install -c constraints.txt -e ".[docs]"
	$(BIN)/python -m docs.manual

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint bytecode
	$(PYTEST)

test-slow: browser bytecode
	$(PYTEST) -m slow

# Tests that use every requirement, with the lowest version that is allowed of each.
test-floors:
	$(PYTHON) -m venv --clear .venv/floors
	grep -ohE '[a-z0-9-]+>=[0-9.]+' $(REQUIREMENTS) | sed 's/>=/==/' > .venv/floors/pins.txt
	.venv/floors/bin/pip install -c .venv/floors/pins.txt -e ".[dev]"
	.venv/floors/bin/pip install --no-deps -r requirements-teacher.txt
	.venv/floors/bin/pytest $(FLOOR_TESTS)

# Under PYTHONDONTWRITEBYTECODE, each of the tests' many processes would compile the source anew.
bytecode: install-dev
	$(BIN)/python -m compileall -q keras_relational serving training benchmarks

# Chromium for the page's tests: the one on PATH, or Debian's, or Playwright's own.
browser: install-dev
	command -v chromium || (apt-get update -qq && apt-get install -y -qq chromium) \
		|| $(BIN)/playwright install chromium

# Pins what is installed now, by name and version alone, without a build's tag such as +cpu.
constraints:
	$(BIN)/pip list --format freeze --exclude keras-relational --exclude pip --exclude setuptools \
		| sed 's/+.*//' > constraints.txt
