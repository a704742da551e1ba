PYTHON ?= python3

.PHONY: reproduce test test-peers lint benchmark

reproduce: .venv/main/ready
	.venv/main/bin/chaomata reproduce $(FLAGS)

test: .venv/test/ready
	.venv/test/bin/pytest -m "not peers" $(FLAGS)

# Needs Chromium, Graphviz and OpenFst on the PATH.
test-peers: .venv/peers/ready
	.venv/peers/bin/pytest -m peers $(FLAGS)

lint: .venv/test/ready
	.venv/test/bin/ruff check .
	.venv/test/bin/ruff format --check .
	.venv/test/bin/mypy

benchmark: .venv/peers/ready
	.venv/peers/bin/python benchmarks/training.py $(FLAGS)

extras_test = [test]
extras_peers = [test,peers]

.PRECIOUS: .venv/%/ready
.venv/%/ready: pyproject.toml
	$(PYTHON) -m venv .venv/$*
	.venv/$*/bin/python -m pip install --quiet --editable ".$(extras_$*)"
	touch $@
