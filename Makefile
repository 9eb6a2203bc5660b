PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint services faults benchmark

demo: .venv/installed
	$(BIN)/daskspk demo

test: .venv/installed
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# An S3 server for the tests, which skip what needs one until it is here.
services: .services/bin/weed

faults: .venv/installed services
	$(BIN)/python tests/clusters/faults.py

benchmark: .venv/installed .peers/installed
	$(BIN)/python -m benchmarks $(ROWS)

# The constraints were frozen on Python 3.11; newer ones may not have wheels for those versions.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[test,lint]" \
		$$($(BIN)/python -c 'import sys; print("-c constraints.txt" * (sys.version_info < (3, 12)))')
	touch $@

.services/bin/weed:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.services" -c conda-forge seaweedfs

# The peers have environments of their own: SPAMS is GPL, and none is a dependency.
.peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .peers/python
	.peers/python/bin/pip install --quiet -r benchmarks/peers.txt
	.peers/python/bin/pip install --quiet --no-deps sidekit
	test -d .peers/kaldi || micromamba create --yes --quiet --prefix "$(CURDIR)/.peers/kaldi" -c conda-forge 'kaldi=*=cpu*'
	touch $@
