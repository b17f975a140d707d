GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
COMPOSE ?= $(shell docker compose version >/dev/null 2>&1 && echo docker compose || echo docker-compose)

# The packages in which goroutines share state. The race detector also turns on the invariant checks.
CONCURRENT = ./worker/... ./dedupjoin/... ./memory/... ./operators/... \
	./internal/work/... ./internal/exchange/... ./internal/spill/... ./internal/cli/... \
	./internal/cache/... ./internal/external/... ./internal/stream/... \
	./internal/transport/... ./internal/remote/... ./internal/membership/... ./internal/server/... ./internal/spool/... \
	./internal/lobby/... ./internal/simulation/...
# Tests of the whole engine are slow under the race detector, so make test runs only those about concurrency.
ENGINE = . ./coordinator
ENGINE_RACES = Concurrent|WhileOthers|Cancel|CloseEnds|Commit|NoUpdateIsLost|Captures|Revoked|Rejoins|OneChild

STATIC_TAGS = netgo,osusergo,sqlite_omit_load_extension
DIST ?= dist
# The packages with assembly, and one run of the SQL tests.
ASSEMBLY = ./internal/kernel ./internal/format/csv ./internal/format/parquet
ONE_VARIANT = -run 'TestSLT/./tight/threads=4' .

.PHONY: build static dist install-test test test-purego test-no-avx race fuzz linter lint bench cluster-up cluster-down cluster-test soak clean

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/weir ./cmd/weir

# A binary that runs in an otherwise empty root, for the Dockerfile and the archive.
static:
	go build -trimpath -tags $(STATIC_TAGS) \
		-ldflags '-s -X main.version=$(VERSION) -linkmode external -extldflags -static' -o bin/weir-static ./cmd/weir

dist: static
	@VERSION='$(VERSION)' TAGS=$(STATIC_TAGS) DIST='$(DIST)' scripts/dist

install-test:
	scripts/install-test

test:
	go test -timeout 20m ./...
	cd bench && go test ./...
	go test -race -short $(CONCURRENT)
	go test -race -short -run '$(ENGINE_RACES)' $(ENGINE)

# The standard library heeds this tag too, so nearly everything is compiled again.
test-purego:
	go test -tags $(STATIC_TAGS),purego $(ASSEMBLY)
	go test -tags $(STATIC_TAGS),purego $(ONE_VARIANT)

# Runs the same Go twins with nothing compiled again.
test-no-avx:
	GODEBUG=cpu.avx2=off go test -count=1 -short $(ASSEMBLY)
	GODEBUG=cpu.avx2=off go test -count=1 $(ONE_VARIANT)

race:
	go test -race -short $(CONCURRENT) $(ENGINE) ./internal/table

# FUZZTIME (5m) is for each target. FUZZ picks some of them.
fuzz:
	scripts/fuzz $(FUZZ_FLAGS)

# Builds the linter ahead of its first use.
linter:
	$(GOLANGCI_LINT) version

lint:
	$(GOLANGCI_LINT) run
	cd bench && $(GOLANGCI_LINT) run
	mypy --strict --cache-dir=/dev/null examples/*.py

# The first run downloads DuckDB and makes the data. bench/README.md lists the flags.
bench: build
	cd bench && go build -tags duckdb -o ../bin/bench .
	bin/bench $(BENCH_FLAGS)

cluster-up: static
	@COMPOSE='$(COMPOSE)' scripts/cluster-up

# Compose wants the two variables even here.
cluster-down:
	WEIR_SECRET=unused WEIR_TOKEN=unused $(COMPOSE) down --volumes --remove-orphans

cluster-test: static
	COMPOSE='$(COMPOSE)' go test -tags cluster -count=1 -timeout 20m -v $(CLUSTER_TEST_FLAGS) ./cluster-test

# It looks into the containers through /proc, so anyone but root adds SUDO=sudo.
SOAK_TIME ?= 30m
soak: static
	go test -c -tags cluster,netgo,osusergo -o bin/soak ./cluster-test
	cd cluster-test && exec $(SUDO) env COMPOSE='$(COMPOSE)' ../bin/soak -test.run TestSoak -test.v -soak $(SOAK_TIME)

clean:
	rm -rf bin dist
