name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  scripts:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: shellcheck start.sh .ci/run

  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # llama.cpp is compiled for the processor at hand, and runners differ, so no build is kept between runs.
      - run: .ci/run
        env:
          PLIMSOLL_PYTHON: python

  # GitHub's Apple silicon has a virtual GPU that lacks what llama.cpp, PyTorch and MLX need of Metal.
  # So the set-up, the linters and the tests that load no model must pass, and the rest only informs.
  mac:
    runs-on: macos-15
    timeout-minutes: 120
    env:
      PLIMSOLL_PYTHON: python
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: ./start.sh setup || { tail -n 40 .venv/logs/*.log; exit 1; }
      - run: >-
          ./start.sh test tests/install tests/options tests/processes
          tests/memory/test_hardware.py tests/memory/test_monitor.py
      - run: ./start.sh test
        timeout-minutes: 80
        continue-on-error: true
