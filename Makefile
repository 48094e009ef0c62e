PYTHON ?= python3
BIN := .venv/bin
DATA ?= $(or $(STRIDECAST_SHARED),../shared)/data/trajectories
FORECASTERS := social-lstm-2016 o-lstm lstm rnn jordan gru bilstm seq2seq constant-velocity linear lta social-force igp

.PHONY: demo test check wheel-check benchmarks weights detector forecasters

demo: .venv/.run
	$(BIN)/stridecast demo

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: .venv/.dev
	bash .ci/installed $(abspath $(BIN))/python

benchmarks: .venv/.bench
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/accuracy.py

weights: detector forecasters

detector: .venv/.run
	$(BIN)/stridecast train detector -o weights/topview.safetensors --overwrite

forecasters: .venv/.run
	$(BIN)/stridecast train forecaster --data $(DATA) --steps 5000 -o weights/social-lstm.safetensors --overwrite
	for name in $(FORECASTERS); do \
		$(BIN)/stridecast train forecaster --data $(DATA) --model $$name -o weights/$$name.safetensors --overwrite || exit; \
	done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e ".[$*]"
	touch $@ .venv/.run
