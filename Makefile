GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

# The packages in which goroutines share state. The race detector also turns on the invariant checks.
CONCURRENT = . ./coordinator/... ./worker/... ./memory/... ./operators/... \
	./internal/work/... ./internal/exchange/... ./internal/spill/... ./internal/cli/...

.PHONY: build test lint clean

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/weir ./cmd/weir

test:
	go test ./...
	go test -race -short $(CONCURRENT)

lint:
	$(GOLANGCI_LINT) run

clean:
	rm -rf bin
