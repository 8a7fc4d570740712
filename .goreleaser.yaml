version: 2
project_name: kcheck

builds:
  - &kcheck
    id: kcheck
    main: ./cmd/kcheck
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/kcheck-dev/kcheck/internal/base/version.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  # kubectl finds its plug-ins by name.
  - <<: *kcheck
    id: kubectl-kcheck
    binary: kubectl-kcheck

before:
  hooks:
    - make agents "AGENT_ARCHS=amd64 arm64"
    - make completions

archives:
  - &archive
    id: kcheck
    ids: [kcheck]
    name_template: "{{ .Binary }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE, README.md, {src: bin/completions/*, dst: completions}]
    format_overrides:
      - {goos: windows, formats: [zip]}
  - <<: *archive
    id: kubectl-kcheck
    ids: [kubectl-kcheck]
    files: [LICENSE, README.md]

checksum:
  name_template: checksums.txt
  extra_files:
    - glob: bin/kcheck-*.tgz

release:
  extra_files:
    - glob: bin/kcheck-*.tgz

changelog:
  use: git
