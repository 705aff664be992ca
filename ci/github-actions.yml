# Copy this to .github/workflows/kvmbench.yml in a repository that has plan.yaml
# and its baselines/ folder. If the plan names a kernel or QEMU of your own, add
# the step that builds it before each "kvmbench qualify".
name: kvmbench

on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  KVMBENCH: github.com/kvmbench/kvmbench/cmd/kvmbench@latest

jobs:
  # The lab needs no KVM on the runner. It takes its parts from Debian.
  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    container: golang:1.26-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: go install "$KVMBENCH"
      - run: kvmbench qualify plan.yaml --host amd64 -o report
      - if: ${{ !cancelled() }}
        run: cat report/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with: {name: report, path: report}

  shard:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    container: golang:1.26-bookworm
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - run: go install "$KVMBENCH"
      - run: kvmbench qualify plan.yaml --shard ${{ matrix.shard }}/${{ strategy.job-total }} --label "$GITHUB_RUN_ID" -o shard
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with: {name: "shard-${{ matrix.shard }}", path: shard, overwrite: true}

  nightly:
    needs: shard
    if: ${{ !cancelled() && github.event_name != 'pull_request' }}
    runs-on: ubuntu-latest
    container: golang:1.26-bookworm
    env:
      NIGHT: nights/${{ github.run_id }}
    steps:
      - run: go install "$KVMBENCH"
      - uses: actions/download-artifact@v4
        with: {pattern: shard-*, path: shards}
      - uses: actions/cache/restore@v4
        with: {path: nights, key: "nights-${{ github.run_id }}-${{ github.run_attempt }}", restore-keys: nights-}
      - run: rm -rf "$NIGHT" && kvmbench merge shards --partial -o "$NIGHT"
      - if: ${{ !cancelled() }}
        run: |
          cat "$NIGHT/summary.md" >>"$GITHUB_STEP_SUMMARY"
          if [ "$(find nights -name run.json | wc -l)" -gt 1 ]; then
            kvmbench history nights --format html -o "$NIGHT/history.html"
          fi
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with: {path: nights, key: "nights-${{ github.run_id }}-${{ github.run_attempt }}"}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with: {name: report, path: "${{ env.NIGHT }}", overwrite: true}
