package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// fakeGPU begins the UUIDs of the fake driver's cards.
const fakeGPU = "GPU-00000000-0000-0000-0000-00000000000"

// fakeDriver is a cluster on its own copy of the fake libraries, which keep their state beside themselves.
type fakeDriver struct {
	*cluster
	folder string
}

// prepareFakeDriver has an nvidia-smi too. Unless it is made rootless or given its own /dev, the cluster must not be started.
func prepareFakeDriver(t *testing.T) fakeDriver {
	t.Helper()
	c := prepare(t)
	d := fakeDriver{c, filepath.Join(c.root, "driver")}
	check(t, os.CopyFS(d.folder, os.DirFS(filepath.Join(bin, "WORKING"))))
	check(t, os.Chmod(d.folder, 0o777))
	d.set("inits", "")
	d.set("listing", fmt.Sprintf("0, %s0, Tesla P100-PCIE-16GB, 16384, 580.65.06\n1, %[1]s1, Tesla P100-PCIE-16GB, 16384, 580.65.06\n", fakeGPU))
	// Another process writes it, since a file that a parallel test's child has inherited open for writing cannot be run.
	check(t, exec.Command("sh", "-c", `printf '#!/bin/sh\ncat %s/listing\n' "$1" >"$1/nvidia-smi"; chmod 755 "$1/nvidia-smi"`, "sh", d.folder).Run())
	c.env[0] = "PATH=" + d.folder + ":" + strings.TrimPrefix(c.env[0], "PATH=")
	c.env = append(c.env, "LD_LIBRARY_PATH="+d.folder)
	return d
}

func (d fakeDriver) set(name, value string) {
	path := filepath.Join(d.folder, name)
	check(d.t, os.WriteFile(path, []byte(value), 0o666))
	check(d.t, os.Chmod(path, 0o666))
}

// inits has the CUDA_VISIBLE_DEVICES of each call of cuInit.
func (d fakeDriver) inits() []string {
	return slices.Collect(strings.Lines(string(must(os.ReadFile(filepath.Join(d.folder, "inits"))))))
}

// withOwnDevices gives root's daemons a /dev and a /run of their own, so that the host's stay as they are.
func (d fakeDriver) withOwnDevices() {
	d.withMounts(fmt.Sprintf(`mkdir -p %[1]s; mount -t tmpfs -o mode=755 tmpfs %[1]s; cp -a /dev/null /dev/zero /dev/urandom %[1]s
		mount --bind %[1]s /dev; mount -t tmpfs tmpfs /run`, filepath.Join(d.root, "dev")))
}

// withDriver is rootless, so that no test makes device nodes on the host or locks its GPUs.
func withDriver(t *testing.T, kind string) (*cluster, string) {
	t.Helper()
	c := prepare(t).rootless()
	c.env = append(c.env, "LD_LIBRARY_PATH="+filepath.Join(bin, kind))
	return c, c.start()
}

func TestGPUsAreFoundThroughTheRealLoader(t *testing.T) {
	t.Parallel()
	for kind, want := range map[string]gpuJSON{"OLD": {Memory: 16280 << 20}, "NEW": {Memory: 16276 << 20, Architecture: "pascal"}} {
		t.Run(kind, func(t *testing.T) {
			c, _ := withDriver(t, kind)
			want.Model, want.State, want.Jobs = "P100", "idle", []string{}
			wanted := []gpuJSON{want, want}
			wanted[0].UUID, wanted[1].UUID = fakeGPU+"0", fakeGPU+"1"
			if diff := cmp.Diff(wanted, c.nodes()[0].GPUs, cmpopts.EquateEmpty()); diff != "" {
				t.Error(diff)
			}
			if got := c.output("-g 2 --model p100", "echo $CUDA_VISIBLE_DEVICES"); got != fakeGPU+"0,"+fakeGPU+"1\n" {
				t.Errorf("with no fence, the job is told %q", got)
			}
			if maps := must(os.ReadFile(fmt.Sprintf("/proc/%d/maps", c.pid("shim-"+c.nodes()[0].Name)))); strings.Contains(string(maps), "libnvidia-ml") {
				t.Error("the shim loaded the library itself")
			}
		})
	}
}

func TestWithNoUsableDriverCPUJobsAreServed(t *testing.T) {
	t.Parallel()
	for kind, says := range map[string][]string{
		"NOT_LOADED": {"no NVIDIA driver", "--simulate"}, "MISMATCH": {"differ in version"}, "BROKEN": {"exit status 127"},
	} {
		t.Run(kind, func(t *testing.T) {
			c, said := withDriver(t, kind)
			contains(t, said, says...)
			contains(t, c.output("", "echo hello"), "hello")
			c.fails(2, words("submit -g 1 true"), "no node has a GPU")
		})
	}
}
