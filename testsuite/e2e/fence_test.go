package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/sim"
)

func unmountAll(kind string) string {
	return fmt.Sprintf(`for m in $(awk '$3 == "%s" {print $2}' /proc/mounts); do umount -l "$m"; done`, kind)
}

// inEachLayout runs a test on the host's cgroups and, if those are hybrid, on each half alone.
func inEachLayout(t *testing.T, test func(*testing.T, *cluster), nodes ...string) {
	t.Helper()
	needRoot(t)
	t.Parallel()
	mounts := string(must(os.ReadFile("/proc/mounts")))
	for layout, hidden := range map[string]string{"host": "", "v1": "cgroup2", "v2": "cgroup"} {
		t.Run(layout, func(t *testing.T) {
			if hidden != "" && (!strings.Contains(mounts, " cgroup ") || !strings.Contains(mounts, " cgroup2 ")) {
				skip(t, "needs a host with hybrid cgroups")
			}
			c := prepare(t, nodes...)
			if hidden != "" {
				c.withMounts(unmountAll(hidden))
			}
			c.env = append(c.env, "LD_LIBRARY_PATH="+filepath.Join(bin, "NOT_LOADED"))
			c.start()
			test(t, c)
		})
	}
}

// opened gives the paths that a job could open. With no driver behind them, those give ENXIO.
func opened(t *testing.T, output string, paths []string) (allowed []string) {
	t.Helper()
	for _, path := range paths {
		if strings.Contains(output, path+": No such device or address") {
			allowed = append(allowed, path)
		} else if !strings.Contains(output, path+": Operation not permitted") {
			t.Errorf("%s gave neither ENXIO nor EPERM:\n%s", path, output)
		}
	}
	return allowed
}

func TestJobOpensItsOwnDevicesAndNoOthers(t *testing.T) {
	inEachLayout(t, func(t *testing.T, c *cluster) {
		root := devfs.Root(filepath.Join(c.dir, "sim/a"))
		machine, majors := must(sim.Open(root)), must(root.Majors())
		// The host's own major is closed too, though this node's GPUs are not the host's.
		realMajor := devfs.Node{Path: filepath.Join(c.root, "real"), Number: devfs.Majors{}.Unused()}
		check(t, realMajor.Ensure(0o666))
		paths := slices.Concat(must(filepath.Glob(root.Path("dev/nvidia*"))), must(filepath.Glob(root.Path("dev/dri/*"))),
			must(filepath.Glob(filepath.Join(c.dir, "sim/b/dev/nvidia[0-9]*"))), []string{realMajor.Path})
		slices.Sort(paths)
		for _, count := range []int{0, 1, 3} {
			id := c.as(nobody).submit(fmt.Sprint("--on a -g ", count), "cat /dev/null && head -c1 /dev/urandom >/dev/zero && { cat "+strings.Join(paths, " ")+"; true; }")
			j := c.reach(id, "succeeded")
			var want []string
			for i, card := range machine.Cards {
				if slices.Contains(j.gpus(), string(card.UUID)) {
					for _, node := range slices.Concat(root.SharedNodes(majors), root.DRMNodes(root.BoundCards()[i].PCI), []devfs.Node{root.CardNode(majors, card.Minor)}) {
						want = append(want, node.Path)
					}
				}
			}
			slices.Sort(want)
			if diff := cmp.Diff(slices.Compact(want), opened(t, c.ok("logs", id), paths)); diff != "" || len(j.gpus()) != count {
				t.Errorf("a job with %d GPUs holds %v:\n%s", count, j.gpus(), diff)
			}
		}
	}, "a=4xT4", "b=2xT4")
}

func TestJobsThatAllPickGPU0EachGetTheirOwn(t *testing.T) {
	needRoot(t)
	c := start(t, "n=4xT4")
	var ids []string
	for range 3 {
		ids = append(ids, c.submit("-g 1", "CUDA_VISIBLE_DEVICES=0 tessel sim burn --mem 10G --for 1h"))
	}
	for _, id := range ids {
		own := c.reach(id, "running").gpus()[0]
		contains(t, c.await("tessel-"+id+".out"), "on "+own)
	}
	c.ends(c.submit("", "unset CUDA_VISIBLE_DEVICES; tessel sim burn --for 0s"), "failed", "exit", 1)
}

const detach = `setsid sh -c 'trap "" TERM; echo $$ >orphan; exec sleep 1000' & `

func testDetachedChildDies(t *testing.T, c *cluster) {
	for _, end := range []func(id string){func(string) { c.open("end") }, func(id string) { c.ok("cancel", id) }} {
		_, _ = os.Remove(filepath.Join(c.work, "orphan")), os.Remove(filepath.Join(c.work, "end"))
		id := c.submit("-g 1 --grace 100ms", detach+gate("end"))
		next := c.submit("-g 1", "test ! -e /proc/"+c.await("orphan"))
		end(id)
		if c.run("wait", next).status != 0 {
			t.Error("the GPU was handed on while a child of the last job lived")
		}
	}
}

func TestDetachedChildDiesBeforeItsGPUIsHandedOn(t *testing.T) {
	inEachLayout(t, testDetachedChildDies, "n=1xT4")
}

func TestDetachedChildDiesWithoutRoot(t *testing.T) {
	c := prepare(t, "n=1xT4").rootless()
	c.start()
	testDetachedChildDies(t, c)
}

func testSupervisorDies(t *testing.T, c *cluster) {
	id := c.submit("-g 1", detach+"echo $PPID >supervisor; sleep 1000")
	orphan := must(strconv.Atoi(c.await("orphan")))
	next := c.submit("-g 1", fmt.Sprintf("! grep -qs '^State:.[RSD]' /proc/%d/status", orphan))
	c.kill(must(strconv.Atoi(c.await("supervisor"))))
	c.ends(id, "failed", "supervisor_lost", -1)
	if c.run("wait", next).status != 0 {
		t.Error("the GPU was handed on while a child of the last job lived")
	}
}

func TestShimEndsTheJobOfADeadSupervisor(t *testing.T) { inEachLayout(t, testSupervisorDies, "n=1xT4") }

func TestShimEndsTheJobOfADeadSupervisorWithoutRoot(t *testing.T) {
	c := prepare(t, "n=1xT4").rootless()
	c.start()
	testSupervisorDies(t, c)
}

// hog holds 150M, and then stays.
const hog = "{ head -c 150M /dev/zero; sleep 1000; } | tail -c 150M"

func testMemoryLimit(t *testing.T, c *cluster) {
	j := c.ends(c.submit("--mem 40M", hog), "failed", "out_of_memory", 137)
	contains(t, j.Reason.Text, "40M")
	// The job is booked at 128M, but it asked for none, and the rest is spare.
	c.output("-g 1", "head -c 150M /dev/zero | tail -c 150M >/dev/null")
}

func TestMemoryIsLimitedOnlyWhereAskedFor(t *testing.T) {
	inEachLayout(t, testMemoryLimit, "n=1xT4,mem=256M")
}

func TestMemoryIsWatchedWithoutRoot(t *testing.T) {
	c := prepare(t, "n=1xT4,mem=256M").rootless()
	c.start()
	testMemoryLimit(t, c)
}

func TestFractionOfACPUIsCapped(t *testing.T) {
	needRoot(t)
	c := prepare(t, "n=1xT4")
	if strings.Contains(c.start(), "not handed down") {
		skip(t, "needs the cpu controller")
	}
	quota := c.output("-c 0.25", `cat /sys/fs/cgroup/cpu$(sed -n 's/^[0-9]*:cpu\(,cpuacct\)*://p' /proc/self/cgroup)/cpu.cfs_quota_us 2>/dev/null ||
		cat /sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/cpu.max`)
	if words(quota)[0] != "25000" {
		t.Errorf("the quota is %q", quota)
	}
}

func TestWholeCoresArePinned(t *testing.T) {
	if runtime.NumCPU() < 2 {
		skip(t, "needs two CPUs")
	}
	inEachLayout(t, func(t *testing.T, c *cluster) {
		const cores = "awk '/Cpus_allowed_list/ {print $2}' /proc/self/status"
		if got := strings.TrimSpace(c.output("", "nproc")); got != strconv.Itoa(runtime.NumCPU()) {
			t.Errorf("a job that asked for no CPUs may use %s", got)
		}
		c.submit("-c 1", cores+" >first; "+gate("end"))
		first := c.await("first")
		c.crash("shim-" + c.nodes()[0].Name)
		c.up()
		if second := strings.TrimSpace(c.output("-c 1", cores)); second == first || strings.ContainsAny(first+second, ",-") {
			t.Errorf("two one-core jobs are on %q and %q", first, second)
		}
	})
}

func TestLaunchStopsIfTheFenceCannotBeProved(t *testing.T) {
	needRoot(t)
	c := start(t, "n=1xT4")
	// With a file of its own on top, the canary can be neither denied nor put back.
	canary := filepath.Join(c.dir, "nodes/n/canary")
	check(t, syscall.Mount("/dev/null", canary, "", syscall.MS_BIND, ""))
	defer syscall.Unmount(canary, syscall.MNT_DETACH) //nolint:errcheck // Only if the test stops early.
	c.ends(c.submit("-g 1", "touch ran"), "failed", "launch_failed", -1)
	next := c.submit("-g 1", "true")
	until(t, "the node is why it waits", func() bool { return strings.Contains(c.show(next).Reason.Text, "cannot fence") })
	check(t, syscall.Unmount(canary, syscall.MNT_DETACH))
	c.reach(next, "succeeded")
	if _, err := os.Stat(filepath.Join(c.work, "ran")); err == nil {
		t.Error("the job ran")
	}
}

func TestProofFailsOutsideAFence(t *testing.T) {
	needRoot(t)
	c := start(t, "n=1xT4")
	helper := c.program("sh", "-c", "tessel-launch "+launch.Argument+" 3<&0 4>&1")
	order := launch.Order{Fence: launch.Fence{Canary: filepath.Join(c.dir, "nodes/n/canary")}}
	helper.Stdin = bytes.NewReader(must(json.Marshal(order)))
	var failure launch.Failure
	check(t, json.Unmarshal([]byte(finish(helper).stdout), &failure))
	contains(t, string(failure.Text), "the fence cannot be proved")
}

func TestWhereRootCannotFenceUpNeedsAdvisory(t *testing.T) {
	needRoot(t)
	t.Parallel()
	for cause, spoil := range map[string]func(*cluster){
		"nodev": func(c *cluster) {
			c.mount(filepath.Join(c.root, "disk"), syscall.MS_NODEV, "size=16m")
			c.dir, c.env = filepath.Join(c.root, "disk/t"), append(c.env, "TMPDIR="+filepath.Join(c.root, "disk"))
		},
		"read-only": func(c *cluster) {
			c.withMounts(`for m in $(awk '$3 ~ /^cgroup/ {print $2}' /proc/mounts); do mount -o remount,bind,ro "$m"; done`)
		},
	} {
		t.Run(cause, func(t *testing.T) {
			c := prepare(t, "n=2xT4")
			spoil(c)
			c.fails(1, append(words("up"), c.flags...), cause, "--advisory")
			c.checkNothingLeft()
			contains(t, strings.Join(words(c.ok("demo")), " "), "advisory", cause, "succeeded")
			c.flags = append(c.flags, "--advisory")
			c.start()
			id := c.submit("-g 1", "tessel sim burn --for 0s")
			if j := c.reach(id, "succeeded"); c.nodes()[0].Fence != "advisory" || c.ok("logs", id) != "using 1G at 100% on "+j.gpus()[0]+"\n" {
				t.Errorf("fence %q, output %q", c.nodes()[0].Fence, c.ok("logs", id))
			}
		})
	}
}
