name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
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
          key: hookrace-test-tools-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('src/hookrace/machine/pins/*.json') }}
      - run: make test
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: test-report
          path: hookrace-out
          overwrite: true

  e2e:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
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
          key: hookrace-e2e-tools-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('src/hookrace/machine/pins/*.json') }}
      # The report job writes the one summary.
      - run: env -u GITHUB_STEP_SUMMARY make e2e SHARD="$SHARD"
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: shard-${{ matrix.shard }}
          path: hookrace-out
          overwrite: true

  report:
    needs: e2e
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make venv
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: shards
      - name: Merge the shards
        run: |
          # A lone artifact is unpacked without a folder of its own.
          mapfile -t folders < <(find shards -maxdepth 2 -name result.json -printf '%h\n' | sort)
          if (( ${#folders[@]} == 0 )); then
            echo "::error::no shard left a result"
            exit 3
          fi
          .venv/bin/hookrace report "${folders[@]}" --out hookrace-out
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: hookrace-report
          path: hookrace-out
          overwrite: true

  # Also what makes actionlint read action.yml.
  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./
        with:
          scenarios: startup-matrix
          set: |
            failure_policy=Fail
            startup_delay=10
          artifact-name: action-report
