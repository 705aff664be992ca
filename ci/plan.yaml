# yaml-language-server: $schema=../docs/schema/plan.schema.json
# A first nightly: two kernels in two labs. docs/nightly.md explains plans.
name: nightly
hosts: [amd64, arm64]
kernels:
  - {name: stable, kernel: "linux-image-cloud-{arch}"}
  - {name: next, kernel: "linux-image-6.12-cloud-{arch}"} # or a build tree or a .deb
suites: [quick]
