PYTHON ?= python3
BIN := .venv/bin
# The workers share the cores, so each gets one thread.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal
CORE := $(addprefix tests/,test_sklearn.py test_preprocessing.py tables constraints results storage/test_saving.py)

.PHONY: demo test test-oldest lint docs benchmark

demo: .venv/ready
	$(BIN)/python examples/quickstart.py

test: .venv/ready-dev
	$(PYTEST)

lint: .venv/ready-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/ready-dev
	$(BIN)/sphinx-build -q -W --keep-going $(SPHINX_OPTIONS) docs docs/_build

benchmark: .venv/ready-dev
	$(BIN)/python -m benchmarks.run

# The oldest supported scikit-learn and pandas, laid over the usual environment.
test-oldest: .venv/ready-dev
	$(BIN)/pip install -q --upgrade --no-deps --target .venv/oldest scikit-learn==1.6.0 pandas==2.2.2 pytz tzdata
	PYTHONPATH=.venv/oldest $(PYTEST) $(CORE)

.venv/ready: pyproject.toml setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/ready-dev: .venv/ready
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@
