# Copy this to .github/workflows/kvmbench.yml in a tree of Linux. It judges each commit
# of a pull request against the one before, and the head against the merge base. For
# QEMU or another VMM, install what that builds with, and add --build if it needs one.
name: kvmbench series

on: pull_request

permissions:
  contents: read

jobs:
  series:
    # The lab needs no KVM on the runner. It takes its parts from Debian.
    runs-on: ubuntu-latest
    container: golang:1.26-bookworm
    env:
      KVMBENCH_CACHE: /kvmbench-cache
      BASE: ${{ github.event.pull_request.base.sha }}
    steps:
      - uses: actions/checkout@v4
        with: {ref: "${{ github.event.pull_request.head.sha }}", fetch-depth: 0}
      - run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          apt-get update
          apt-get install -y --no-install-recommends bc bison flex libelf-dev libssl-dev gcc-aarch64-linux-gnu gcc-powerpc64le-linux-gnu
          go install github.com/kvmbench/kvmbench/cmd/kvmbench@latest
      # The cache has the checkout, its objects, the lab's parts and all measurements.
      - uses: actions/cache/restore@v4
        with: {path: /kvmbench-cache, key: "series-${{ github.run_id }}-${{ github.run_attempt }}", restore-keys: series-}
      - run: kvmbench series "$(git merge-base "$BASE" HEAD)..HEAD" --format markdown -o series.md
      - if: ${{ !cancelled() && hashFiles('series.md') != '' }}
        run: cat series.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ always() }}
        uses: actions/cache/save@v4
        with: {path: /kvmbench-cache, key: "series-${{ github.run_id }}-${{ github.run_attempt }}"}
