# go-nvml's header marks many of its own functions as deprecated.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

TOOLS := $(CURDIR)/bin/tools
MODULE := github.com/tessel-scheduler/tessel
LINT := $(TOOLS)/golangci-lint-v2.15.0
NFPM := $(TOOLS)/nfpm-v2.46.3

.PHONY: build man package test test-vm test-clients test-cluster test-failover test-gpu lint generate pin bench

build:
	go build -o bin/ ./cmd/tessel ./cmd/tessel-launch

man:
	rm -rf bin/man
	go run ./cmd/internal/manpages bin/man/man1

.PHONY: demo reference
demo: build
	bin/tessel demo

reference:
	go run ./cmd/internal/manpages --markdown >docs/reference/commands.md

# VERSION=1.2.3 names the packages, and FORMATS=deb makes only that one.
package: build man $(NFPM)
	configs/packaging/build $(NFPM)

$(NFPM):
	GOBIN=$(TOOLS) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(lastword $(subst -, ,$@))
	mv $(TOOLS)/nfpm $@

# The end-to-end tests drive a separate binary, which the race detector would slow for little gain.
# The planner, replays and simulations each run in one goroutine, so it would find nothing there.
# The end-to-end tests are run from their own folder so that the list of skipped tests is shown.
SEQUENTIAL := scheduler/plan scheduler/replay testsuite/simulation testsuite/steps
test:
	go test -race $$(go list ./... | grep -v $(addprefix -e /,testsuite/e2e $(SEQUENTIAL)))
	go test $(SEQUENTIAL:%=./%/...)
	cd testsuite/e2e && go test -parallel 6

# Real workflow tools on a simulated cluster. It installs those that are missing.
CLIENTS ?= $(CURDIR)/bin/clients
test-clients:
	testsuite/install-clients $(CLIENTS)
	cd testsuite/e2e && TESSEL_TEST_CLIENTS=$(CLIENTS) go test -v -run TestRealClient

# As root, Debian's Slurm against the transcript that `make test` holds Tessel to. SLURM=record writes its answers there.
# It needs slurmctld, slurmd, slurmdbd, slurm-client, munge and mariadb-server.
.PHONY: test-slurm
SLURM ?= check
test-slurm:
	cd testsuite/e2e && TESSEL_TEST_SLURM=$(SLURM) go test -v -run 'Slurm.*Transcript'

# As root. It needs busybox-static, and installs Apptainer with micromamba, where every user can read it.
APPTAINER ?= /var/cache/tessel-test/apptainer
.PHONY: test-containers
test-containers:
	test -x $(APPTAINER)/bin/apptainer || micromamba create -y -q -p $(APPTAINER) --override-channels -c conda-forge apptainer
	cd testsuite/e2e && TESSEL_TEST_APPTAINER=$(APPTAINER)/bin go test -parallel 4 -run TestContainer

# It needs Debian's prometheus and python3-aiosmtpd, and starts servers of its own on loopback.
.PHONY: test-monitoring
test-monitoring:
	cd testsuite/e2e && TESSEL_TEST_MONITORING=1 go test -parallel 4 -run TestMonitoring

# It needs Debian's blender.
.PHONY: test-blender
test-blender:
	cd testsuite/e2e && TESSEL_TEST_BLENDER=1 go test -v -run TestBlender

# As root, in a clone that has release 1's commit. It builds that release, and upgrades from it while jobs run.
RELEASE_1 := 6930e41
.PHONY: test-upgrade
test-upgrade: bin/release-1/tessel
	cd testsuite/e2e && TESSEL_TEST_OLD_RELEASE=$(CURDIR)/bin/release-1 go test -run TestUpgrade

bin/release-1/tessel:
	mkdir -p bin/release-1/source
	git archive $(RELEASE_1) | tar -x -C bin/release-1/source
	go build -C bin/release-1/source -buildvcs=false -o .. ./cmd/tessel ./cmd/tessel-launch
	rm -r bin/release-1/source

# As root. It needs iproute2, socat, libopenmpi-dev, libmpich-dev and libpmi2-0-dev.
test-cluster:
	cd testsuite/e2e && TESSEL_TEST_CLUSTER=1 go test -parallel 6 -run TestNetwork

# The simulation and the random kills, at their full sizes.
.PHONY: test-seeds test-kills
SEEDS ?= 10000
test-seeds:
	go test ./testsuite/simulation -count 1 -v -timeout 0 -run TestSeeds -seeds $(SEEDS)

test-kills:
	cd testsuite/e2e && TESSEL_TEST_KILLS=full go test -v -timeout 1h -run TestRandomKills

# It needs PostgreSQL's server programs (Debian: postgresql), and starts servers of its own on loopback.
test-failover:
	TESSEL_TEST_POSTGRES=1 go test -race ./accounting/store
	cd testsuite/e2e && TESSEL_TEST_POSTGRES=1 go test -parallel 2 -run TestFailover

# As root, on Debian for amd64. It needs qemu-system-x86, mmdebstrap and e2fsprogs. There is also BOOTS=hybrid.
BOOTS ?= v2|v1
test-vm: bin/vm/disk package
	cd testsuite/vm && TESSEL_TEST_VM=1 go test -timeout 40m -parallel 2 -v -run 'TestPackage/($(BOOTS))'

bin/vm/disk: testsuite/vm/make-image
	$< $(@D)

# As root, on a machine with NVIDIA GPUs. TESSEL_TEST_GPU_MIG=INDEX lets it change that card's MIG mode.
test-gpu:
	cd testsuite/e2e && TESSEL_TEST_GPU=1 go test -v -run TestRealHardware

# Tessel's CUDA calls against cuda.h, and its kernel through NVIDIA's assembler. It installs both with micromamba.
CUDA_TOOLS ?= $(CURDIR)/bin/cuda
.PHONY: test-cuda-header
test-cuda-header:
	test -x $(CUDA_TOOLS)/bin/ptxas || micromamba create -y -q -p $(CUDA_TOOLS) -c conda-forge --no-deps cuda-cudart-dev_linux-64 cuda-nvcc-tools
	$(CC) -fsyntax-only -I $(CUDA_TOOLS)/targets/x86_64-linux/include inventory/cuda/testdata/against_header.c
	for arch in 75 80 89 90 100 120; do $(CUDA_TOOLS)/bin/ptxas -arch sm_$$arch -o /dev/null inventory/cuda/kernel.ptx || exit 1; done

lint: $(LINT)
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet ./...
	$(LINT) run ./...

$(LINT):
	GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(lastword $(subst -, ,$@))
	mv $(TOOLS)/golangci-lint $@

# It adds what is newly offered to the lists in testsuite/pinned. As root, RELEASE=NAME also stores an instance of this version.
pin:
	TESSEL_TEST_PIN=1 TESSEL_TEST_POSTGRES=1 TESSEL_TEST_RELEASE=$(RELEASE) go test -count 1 -run 'OnlyGrow|StoreThisRelease' ./testsuite/pinned ./cmd/internal/root ./testsuite/e2e

# The README's picture, from `tessel demo`.
.PHONY: picture
picture:
	cd testsuite/e2e && TESSEL_TEST_PICTURE=$(CURDIR)/docs/top.svg go test -count 1 -run TestDemoPicture

bench:
	go test -run '^$$' -bench . ./...

# Needs protoc and its standard .proto files (Debian: protobuf-compiler, libprotobuf-dev).
generate:
	GOBIN=$(TOOLS) go install google.golang.org/protobuf/cmd/protoc-gen-go connectrpc.com/connect/cmd/protoc-gen-connect-go
	PATH=$(TOOLS):$$PATH protoc -I scheduler/api/proto --go_out=. --go_opt=module=$(MODULE) \
		--connect-go_out=. --connect-go_opt=module=$(MODULE),simple scheduler/api/proto/tessel/v1/*.proto
