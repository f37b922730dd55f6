PYTHON ?= python3
PORT ?= 8000
COVERAGE ?= --cov
BIN := .venv/bin
READY := .venv/.installed
# The tests start hundreds of processes, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run setup test quick campaign image bench lint test-deps constraints

run: $(READY)
	@exec $(BIN)/qboard serve --demo --port $(PORT)

setup: $(READY)

test: $(READY)
	$(BIN)/pytest -n 4 --dist loadgroup $(COVERAGE)

# Needs no system service, and leaves out the slow tests.
quick: $(READY)
	$(BIN)/pytest -n 3 -q -m "not service and not slow"

# At least 1,000 runs under 200 faults. Needs root and the test services.
campaign: $(READY)
	$(BIN)/python -m tests.campaign --runs 1000 --faults 200 --seed $(or $(SEED),1)

# Builds docker/Dockerfile and runs the demo in it. Needs root, buildah and debootstrap.
image: $(READY)
	QBOARD_TEST_IMAGE=1 $(BIN)/pytest tests/test_package.py -k image

bench: $(READY)
	$(BIN)/python -m benchmarks $(ROWS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	git ls-files '*.sh' .ci/run | grep -v ^tests/fixtures/ | xargs shellcheck -x
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings
	$(BIN)/mypy

test-deps:
	bash tests/install-services.sh

# Pin the newest versions that pyproject.toml allows.
constraints:
	rm -rf .cache/pins && $(PYTHON) -m venv .cache/pins
	.cache/pins/bin/pip install --quiet -e '.[dev]'
	.cache/pins/bin/pip freeze --exclude-editable > constraints.txt
	rm -rf .cache/pins

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"qboard needs Python 3.11 or newer. Name one with: make PYTHON=python3.12")'
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing qboard into .venv"
	@$(BIN)/pip install --quiet --constraint constraints.txt -e '.[dev]'
	@touch $@
