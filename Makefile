export CGO_ENABLED ?= 0
EXE := $(shell go env GOEXE)

.PHONY: agents build install completions chart image demo test e2e rehearsals differential pipelines lint docs bench fuzz

agents: ## Build the Linux program that --rehearse copies into containers, for kcheck to embed
	GOOS= GOARCH= go run ./internal/tools/agents $(or $(AGENT_ARCHS),$(shell go env GOARCH))

build: agents ## Write bin/kcheck
	go build -o bin/kcheck$(EXE) ./cmd/kcheck

BINDIR ?= $(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)
install: build ## Copy it to BINDIR, also as a kubectl plug-in
	mkdir -p '$(BINDIR)'
	cp bin/kcheck$(EXE) '$(BINDIR)/kcheck$(EXE)'
	ln -f '$(BINDIR)/kcheck$(EXE)' '$(BINDIR)/kubectl-kcheck$(EXE)'

completions: build
	mkdir -p bin/completions
	for shell in bash fish powershell zsh; do bin/kcheck completion $$shell >bin/completions/kcheck.$$shell || exit; done

chart: ## Package the chart for an image: make chart VERSION=1.2.3 REPOSITORY=REGISTRY/REPOSITORY
	rm -rf bin/chart bin/kcheck-*.tgz && mkdir -p bin && cp -R charts/kcheck bin/chart
	sed 's|^  repository: ""|  repository: "$(REPOSITORY)"|' charts/kcheck/values.yaml >bin/chart/values.yaml
	helm package bin/chart --version '$(VERSION)' --app-version '$(VERSION)' --destination bin

PLATFORMS ?= linux/amd64,linux/arm64
image: ## Build the webhook's image and push it: make image IMAGE=REGISTRY/REPOSITORY:TAG
	go run ./internal/tools/image -platforms '$(PLATFORMS)' '$(IMAGE)'

demo: ## Show five failures, with no network or cluster
	go run ./internal/tools/demo

test: ## Run the tests that need only Go
	go test ./...

e2e: ## Run the tests that need kube-apiserver and etcd in $KUBEBUILDER_ASSETS, and nvim
	go test -tags e2e -count=1 -p 1 -run '^TestE2E' $$(grep -rl --include='*_test.go' '^//go:build e2e' . | xargs -n1 dirname | sort -u)

rehearsals: agents ## Rehearse real programs on a dockerd of the test's own. It needs root, busybox and nginx
	go test -tags e2e -count=1 -timeout 30m -parallel 4 $(if $(filter 0,$(shell id -u)),,-exec 'sudo env "PATH=$(PATH)"') ./internal/rehearse/e2e -engine $(FLAGS)

differential: ## Compare scheduling verdicts with the kube-scheduler in $KUBEBUILDER_ASSETS
	go test -tags e2e -count=1 -v -run '^TestDifferential$$' ./internal/model/scheduler

pipelines: ## Install from a Git URL with the real pre-commit, and run the CI examples
	go test -tags e2e -count=1 -timeout 30m -run '^TestPipelines$$' ./internal/cli

# The linter's cache holds absolute paths, so checkouts cannot share one.
lint:
	go vet -tags e2e ./...
	GOLANGCI_LINT_CACHE='$(CURDIR)/bin/lint-cache' golangci-lint run

docs: ## Regenerate the rule reference and the roles
	go run ./internal/tools/roles
	go run ./internal/tools/ruledocs testdata docs/rules

FUZZTIME ?= 2m
fuzz: ## Run each fuzz target for FUZZTIME
	grep -r --include='*_test.go' -o '^func Fuzz\w*' internal | while IFS=': ' read -r file _ name; do \
	  go test "./$${file%/*}" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 0 || exit; done

bench:
	go test -run '^$$' -bench . -benchmem -p 1 ./...
