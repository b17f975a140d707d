version: "2"

run:
  tests: true
  build-tags:
    - cluster

linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - revive
    - unconvert

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
