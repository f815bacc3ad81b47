PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: install demo test lint docs bench pins

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev,hudi,mysql,postgres,s3,spark]'
	$(BIN)/python -m compileall -q dq_assets
	touch $@

demo: install
	$(BIN)/dq demo

test: install
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python -m dq_assets.reference > docs/reference.md

bench: install
	$(BIN)/python -m benchmarks.backfill
	$(BIN)/python -m benchmarks.checks
	$(BIN)/python -m benchmarks.checks.capped
	$(BIN)/python -m benchmarks.drift.quality
	$(BIN)/python -m benchmarks.drift.speed
	$(BIN)/python -m benchmarks.sensor
	$(BIN)/python -m benchmarks.portal
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.spark
	$(BIN)/python -m benchmarks.onboarding
	$(BIN)/python -m benchmarks.import_gx
	$(BIN)/python -m benchmarks.import_dbt

# Records the versions that are installed now.
pins:
	$(BIN)/python -m pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt
