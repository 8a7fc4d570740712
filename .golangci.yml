version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable: [bodyclose, errorlint, lll, misspell, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    lll:
      line-length: 160
      tab-width: 4
    misspell:
      ignore-rules: [misspelt]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
