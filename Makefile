PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/installed
	$(BIN)/daskspk demo

test: .venv/installed
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed .peers/installed
	$(BIN)/python -m benchmarks $(ROWS)

# The constraints were frozen on Python 3.11; newer ones may not have wheels for those versions.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[test,lint]" \
		$$($(BIN)/python -c 'import sys; print("-c constraints.txt" * (sys.version_info < (3, 12)))')
	touch $@

# The peers have environments of their own: SPAMS is GPL, and none is a dependency.
.peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .peers/python
	.peers/python/bin/pip install --quiet -r benchmarks/peers.txt
	test -d .peers/kaldi || micromamba create --yes --quiet --prefix "$(CURDIR)/.peers/kaldi" -c conda-forge 'kaldi=*=cpu*'
	touch $@
