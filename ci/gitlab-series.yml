# Add this to .gitlab-ci.yml in a tree of Linux. It judges each commit of a merge request
# against the one before, and the head against the merge base. For QEMU or another VMM,
# install what that builds with, and add --build if it needs one.
kvmbench:
  # The lab needs no KVM on the runner. It takes its parts from Debian.
  image: golang:1.26-bookworm
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
    # GitLab caches only what lies in the project's folder.
    KVMBENCH_CACHE: $CI_PROJECT_DIR/.kvmbench-cache
  cache:
    key: kvmbench-series
    paths: [.kvmbench-cache]
    when: always
  script:
    - apt-get update
    - apt-get install -y --no-install-recommends bc bison flex libelf-dev libssl-dev gcc-aarch64-linux-gnu gcc-powerpc64le-linux-gnu
    - go install github.com/kvmbench/kvmbench/cmd/kvmbench@latest
    - kvmbench series "$CI_MERGE_REQUEST_DIFF_BASE_SHA..${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}" --format markdown -o series.md
  after_script:
    - cat series.md
  artifacts:
    when: always
    expose_as: kvmbench
    paths: [series.md]
