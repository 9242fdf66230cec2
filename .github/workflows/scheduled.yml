# The targets that take too long for `make test`.
name: Scheduled

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  long:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        target: [cases, e2e-long, e2e-versions, browser]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/cache@v5
        with:
          path: ~/.cache/hookrace/tools
          key: hookrace-${{ matrix.target }}-tools-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('src/hookrace/machine/pins/*.json') }}
      - run: make "$TARGET"
        env:
          TARGET: ${{ matrix.target }}
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}-report
          path: hookrace-out
          if-no-files-found: ignore
          overwrite: true

  # The unit tests replay recorded timelines. This shows that a real cluster still gives the same findings.
  timelines:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make timelines unit
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: recorded-timelines
          path: tests/unit/recorded
          overwrite: true
