package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/inventory"
)

// startWithLimits needs a kernel that holds jobs to their memory and CPUs.
func startWithLimits(t *testing.T, node string) *cluster {
	t.Helper()
	needRoot(t)
	c := prepare(t, node)
	if strings.Contains(c.start(), "not handed down") {
		skip(t, "needs the memory and cpu controllers")
	}
	return c
}

// holding is shell text that takes some memory in one process, writes a file, and keeps the memory.
func holding(mebibytes int, name string) string {
	return fmt.Sprintf("(head -c %dM /dev/zero; echo >%s; %s) | tail -c %[1]dM >/dev/null", mebibytes, name, gate("end"))
}

func TestJobThatAskedForNothingIsKilledAndNotItsLargerNeighbours(t *testing.T) {
	c := startWithLimits(t, "n=1xT4,mem=512M")
	c.output("", "head -c 400M /dev/zero | tail -c 400M >/dev/null") // Spare memory may be used.
	asked, booked := c.submit("--mem 200M", holding(170, "asked")), c.submit("-g 1", holding(220, "booked"))
	c.await("asked")
	c.await("booked")
	greedy := c.ends(c.submit("", holding(800, "greedy")), "failed", "out_of_memory", 137)
	contains(t, greedy.Reason.Text, "node n ran out of memory", "--mem")
	c.open("end")
	c.ok("wait", asked, booked)
}

func TestJobFurthestOverItsBookingIsKilledThoughItsProcessesAreSmall(t *testing.T) {
	c := startWithLimits(t, "n=0xT4,mem=512M")
	var parts []string
	for i := range 6 {
		parts = append(parts, holding(50, fmt.Sprint("part", i))+" &")
	}
	many := c.submit("", strings.Join(parts, " ")+" echo $! >pid; wait")
	for i := range parts {
		c.await(fmt.Sprint("part", i))
	}
	adjustment := func(pid string) int {
		return must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile("/proc/" + pid + "/oom_score_adj"))))))
	}
	until(t, "the shim has ranked its processes", func() bool { return adjustment(c.await("pid")) > 450 })
	single := c.submit("", holding(240, "single"))
	equal(t, c.reach(many, "failed").Reason.Code, "out_of_memory")
	c.await("single")
	c.open("end")
	c.reach(single, "succeeded")
}

func TestFilesLeftInMemoryAreTakenOutOfWhatCanBeBooked(t *testing.T) {
	c := startWithLimits(t, "n=1xT4,mem=256M")
	c.mount(filepath.Join(c.work, "shm"), 0, "size=1g")
	c.output("", "head -c 100M /dev/zero >shm/some")
	until(t, "nodes says so", func() bool { return strings.Contains(c.ok("nodes", "--wide"), "left in memory hold at least 96M") })
	c.ends(c.submit("", "exec cat /dev/zero >shm/more"), "failed", "out_of_memory", 137)
	// The kernel brings its figures up to date only every two seconds.
	until(t, "the node is out of service", func() bool { return c.nodes()[0].State == "down" })
	waiting := c.submit("--mem 100M", holding(50, "holds"))
	c.waitsFor(waiting, "unavailable")
	check(t, os.Remove(filepath.Join(c.work, "shm/more")))
	c.await("holds")
}

func TestCPUWeightsFollowTheBookings(t *testing.T) {
	c := startWithLimits(t, "n=2xT4,cpus=20")
	weight := func(flags string) int {
		return must(strconv.Atoi(strings.TrimSpace(c.output(flags, `cat /sys/fs/cgroup/cpu$(sed -n 's/^[0-9]*:cpu\(,cpuacct\)*://p' /proc/self/cgroup)/cpu.shares 2>/dev/null ||
			cat /sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/cpu.weight`))))
	}
	one := weight("")
	equal(t, fmt.Sprint(weight("-g 1")/one, weight("-c 10")/one), "4 10")
}

func TestOtherJobsKeepOffPinnedCores(t *testing.T) {
	if runtime.NumCPU() < 2 {
		skip(t, "needs two CPUs")
	}
	inEachLayout(t, func(t *testing.T, c *cluster) {
		c.submit("", "echo $$ >loose; "+gate("never"))
		coresOf := func(name string) inventory.Cores {
			_, list, _ := strings.Cut(string(must(os.ReadFile("/proc/"+c.await(name)+"/status"))), "Cpus_allowed_list:\t")
			list, _, _ = strings.Cut(list, "\n")
			return must(inventory.ParseCores(list))
		}
		all := len(coresOf("loose"))
		pinned := c.submit("-c 1", "echo $$ >pinned; "+gate("end"))
		own := coresOf("pinned")
		if loose := coresOf("loose"); len(own) != 1 || len(loose) != all-1 || slices.Contains(loose, own[0]) {
			t.Errorf("one job is pinned to %s, and the other may use %s", own, loose)
		}
		c.crash("shim-" + c.nodes()[0].Name)
		c.up()
		equal(t, len(coresOf("loose")), all-1)
		c.open("end")
		c.reach(pinned, "succeeded")
		until(t, "the other job has all the cores again", func() bool { return len(coresOf("loose")) == all })
	})
}

func TestFrameworksGrowOnDemandOnAShardUnlessTheUserChose(t *testing.T) {
	c := start(t, "n=1xT4")
	const show = `echo ${TF_FORCE_GPU_ALLOW_GROWTH-unset} ${XLA_PYTHON_CLIENT_PREALLOCATE-unset} $TESSEL_GPUS ${TESSEL_GPU_MEM_BYTES-unset}`
	for flags, want := range map[string]string{
		"-g 0.25": fmt.Sprintln("true false 1", 15<<30/4), "-g 1": fmt.Sprintln("unset unset 1", 15<<30), "": "unset unset 0 unset\n",
		"-g 0.25 --env XLA_PYTHON_CLIENT_PREALLOCATE=true": fmt.Sprintln("true true 1", 15<<30/4),
	} {
		equal(t, c.output(flags, show), want)
	}
}

func TestEachJobHasItsOwnMPSFolderUntilItEnds(t *testing.T) {
	c := start(t, "n=1xT4")
	const use = `touch $CUDA_MPS_PIPE_DIRECTORY/control && stat -c '%a %n' $CUDA_MPS_PIPE_DIRECTORY`
	first, second := words(c.output("-g 0.5", use)), words(c.output("-g 0.5", use))
	if first[0] != "700" || first[1] == second[1] {
		t.Errorf("the folders are %v and %v", first, second)
	}
	until(t, "the folder is deleted", func() bool { _, err := os.Stat(first[1]); return err != nil })
	equal(t, c.output("-g 1 --env CUDA_MPS_PIPE_DIRECTORY=/site", "echo $CUDA_MPS_PIPE_DIRECTORY"), "/site\n")
}
