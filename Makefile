# The Python of .python-version, or else the machine's own. Each is asked from another folder,
# where pyenv does not insist on that file's version.
PYTHON ?= $(shell for name in python$$(cat .python-version) python3; do \
	(cd / && $$name -c 'import sys; print(sys.executable)' 2> /dev/null) && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo scorecard test test-all lint docs wheel-demo services networks faults benchmark speed

demo: .venv/has-daskspk
	$(BIN)/daskspk demo

# A pretrained network under the standard suite, on LibriSpeech.
MODEL ?= whisper
scorecard: .venv/has-neural
	test -d data/librispeech || $(BIN)/daskspk fetch mini-librispeech
	test -f results/suite.toml || $(BIN)/daskspk init data/librispeech --suite --out results/suite.toml
	$(BIN)/daskspk run results/suite.toml --model $(MODEL)

test test-all: .venv/has-test
	$(BIN)/python -m compileall -q daskspk
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(if $(filter test,$@),-m "not slow")

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site, in build/site. A broken link fails it.
docs: .venv/has-docs
	$(BIN)/zensical build --clean --strict

# The demo as a user gets it: from a wheel, with the latest libraries, and with no warning allowed.
wheel-demo:
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && cd "$$scratch" && \
	$(PYTHON) -m venv venv && venv/bin/pip wheel --quiet --no-deps "$(CURDIR)" && \
	venv/bin/pip install --quiet daskspk-*.whl && PYTHONWARNINGS=error venv/bin/daskspk demo

# An S3 server for the tests, which skip what needs one until it is here.
services: .services/bin/weed

# PyTorch and the libraries of pretrained networks: 3 GB. The tests skip what needs them until then.
networks: .venv/has-neural .venv/has-speechbrain

faults: .venv/has-test services
	$(BIN)/python tests/clusters/faults.py

ROWS ?= lasso omp ksvd rpca
benchmark: .venv/has-test .peers/installed
	$(BIN)/python -m benchmarks $(ROWS)

# Measures the tables of docs/speed.md, or those named in TABLES, and writes them there.
speed: .venv/has-test .peers/installed services networks
	$(BIN)/python -m benchmarks.page $(TABLES)

.venv/has-daskspk: pyproject.toml constraints.txt
	test -d .venv || $(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/has-%: .venv/has-daskspk
	$(INSTALL) ".[$*]"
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
