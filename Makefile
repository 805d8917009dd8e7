# A convenience: the README gives the same commands for pip alone.
PYTHON ?= python3
BIN := .venv/bin
DEMO := runs/demo
# More flags for the demo's training, as in `make demo TRAIN="--minutes 2"`.
TRAIN ?=
# Files are handed to the workers in the order that tests/conftest.py gives them.
PYTEST := $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: install demo lint test test-slow browser bytecode constraints

install: .venv/installed

.venv/installed: setup.py distributions/shared.py constraints.txt requirements-serving.txt requirements-teacher.txt
	@$(PYTHON) -c 'import sys; sys.version_info[:2] in [(3, 11), (3, 12)] or \
		sys.exit("Python 3.11 or 3.12 is needed; name one, as in: make demo PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e ".[dev]"
	$(BIN)/pip install --no-deps -r requirements-teacher.txt
	touch $@

demo: install
	$(BIN)/python -m training.pgm --strategy mirrored --out $(DEMO) $(TRAIN)
	test -d $(DEMO)/puzzles || $(BIN)/python -m training.data generate pgm --split test --count 4 --out $(DEMO)/puzzles
	$(BIN)/python -m serving score $(DEMO)/puzzles --model $(DEMO) --plot $(DEMO)/answers.png

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint bytecode
	$(PYTEST)

test-slow: browser bytecode
	$(PYTEST) -m slow

# Under PYTHONDONTWRITEBYTECODE, each of the tests' many processes would compile the source anew.
bytecode: install
	$(BIN)/python -m compileall -q keras_relational serving training benchmarks

# Chromium for the page's tests: the one on PATH, or Debian's, or Playwright's own.
browser: install
	command -v chromium || (apt-get update -qq && apt-get install -y -qq chromium) \
		|| $(BIN)/playwright install chromium

# Pins what is installed now, by name and version alone, without a build's tag such as +cpu.
constraints:
	$(BIN)/pip list --format freeze --exclude keras-relational --exclude pip --exclude setuptools \
		| sed 's/+.*//' > constraints.txt
