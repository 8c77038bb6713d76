name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
          cache: pip
      - name: Install torch without CUDA, which is gigabytes smaller
        if: runner.os == 'Linux'
        run: pip install torch torchvision --index-url https://download.pytorch.org/whl/cpu
      - run: pip install -e ".[test,lint]"
      - name: Install lapjv, which is optional and built from source
        if: runner.os == 'Linux'
        run: pip install -e ".[lapjv]"
      - name: Lint and check types
        if: runner.os == 'Linux'
        run: |
          ruff check .
          ruff format --check .
          mypy
          lint-imports
      - run: playwright install --with-deps chromium
      # These runners have no GPU of their own.
      - run: pair-miner doctor --device cpu
      - run: pytest --numprocesses 2 -m "slow or not slow"
