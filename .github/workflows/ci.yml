name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      NUMBA_CACHE_DIR: /tmp/numba
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
        id: python
      - name: Keep the environment
        uses: actions/cache@v4
        with:
          path: .venv
          key: venv-${{ steps.python.outputs.python-version }}-${{ hashFiles('pyproject.toml', 'setup.cfg', 'constraints.txt') }}
      - name: Keep the machine code
        uses: actions/cache@v4
        with:
          path: ${{ env.NUMBA_CACHE_DIR }}
          key: numba-${{ hashFiles('constraints.txt', 'sklearn_fcx/_core/**/*.py', 'sklearn_fcx/_solvers/**/*.py') }}
          # Each kernel's code is stamped with its source, so an older cache is safe to start from.
          restore-keys: numba-
      - run: .ci/run
