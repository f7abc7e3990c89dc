package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// diagnosed waits for a job to fail and to have a diagnosis, which show leaves out if the node is slow to send the log.
func (c *cluster) diagnosed(id string) jobJSON {
	c.t.Helper()
	j := c.reach(id, "failed")
	until(c.t, "job "+id+" has a diagnosis", func() bool {
		if j.Diagnosis == nil {
			j = c.show(id)
		}
		return j.Diagnosis != nil
	})
	return j
}

func TestDiagnosisGivesACommandThatWorks(t *testing.T) {
	needRoot(t)
	c := start(t, "small=1xT4", "large=1xA100-80")
	owner := c.as(nobody)
	const needs20G = `[ $TESSEL_GPU_MEM_BYTES -gt 20000000000 ] || { echo "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB" >&2; exit 1; }`
	for flags, script := range map[string]string{
		"-g 1 --model t4": needs20G, "--gpu-mem 12G --array 1-2": needs20G, "--mem 100M": "python3 -c 'x = b\"x\" * 150_000_000'",
	} {
		id := owner.submit(flags+" --env PATH=/usr/bin:/bin", script)
		owner.run("wait", id)
		equal(t, c.as(stranger).show(id).Diagnosis, nil)
		d := c.diagnosed(id).Diagnosis
		contains(t, d.Cause, "out_of_memory")
		owner.shell(d.Command + " --wait")
	}
	missing := c.submit("", "python3 -c 'import no_such_module'")
	contains(t, c.diagnosed(missing).Diagnosis.Text, "no module named no_such_module")
	equal(t, c.reach(c.submit("", "python3 -c 'import no_such_module'; python3 -c '1 / 0'"), "failed").Diagnosis, nil)
}

// awaitWellMeasured waits until a job's mean is near its load, and seconds more than half of its time are measured.
// Advice needs that half, and a stall of the node counts as time that was not measured.
func (c *cluster) awaitWellMeasured(id string, percent float64) {
	c.t.Helper()
	type row struct {
		gpuHoursJSON
		Measured float64 `json:"measured_s"`
	}
	until(c.t, "most of job "+id+" is measured", func() bool {
		return slices.ContainsFunc(decode[struct{ Rows []row }](c, "report", "--by", "job").Rows, func(r row) bool {
			return r.Key == id && r.Measured > r.Allocated/2+3 && r.Busy > 0.75*r.Measured*percent/100
		})
	})
}

func TestAdviceAndCurrentUse(t *testing.T) {
	c := start(t, "n=4xT4")
	burn := func(percent int) string {
		return fmt.Sprintf("tessel sim burn --mem 2G --util %d --for 1h & %s; kill $!; wait", percent, gate("end"))
	}
	light, heavy := c.submit("-g 1 -t 8h -c 8", burn(20)), c.submit("-g 1", burn(95))
	watched := c.submit("-g 1", "exec tessel sim burn --mem 3G --util 40 --for 1h")
	until(t, "its current use is shown", func() bool { return strings.Contains(c.ok("show", watched), "now SM 40%, 3G of memory") })
	c.awaitWellMeasured(light, 20)
	c.awaitWellMeasured(heavy, 95)
	c.open("end")
	advice := c.reach(light, "succeeded").Advice
	if advice == nil {
		t.Fatal(c.ok("show", light))
	}
	equal(t, advice.Command, "tessel resubmit "+light+" --gpu-mem 3G --cpus 1 --time 10m")
	contains(t, c.ok("show", light), "memory bandwidth")
	equal(t, c.reach(heavy, "succeeded").Advice, nil)
	check(t, os.Remove(filepath.Join(c.work, "end")))
	again := c.reach(strings.TrimSpace(c.shell(advice.Command)), "running").ID
	c.awaitMeasured(again)
	c.open("end")
	equal(t, c.reach(again, "succeeded").Attempts[0].Devices[0].Kind, "shard")
}

func TestDiagnosisIsOfTheLatestAttempt(t *testing.T) {
	c := start(t, "n=1xA100-80")
	const fails = "python3 -c 'import no_such_module'"
	equal(t, c.reach(c.submit("--retries 1", "test $TESSEL_ATTEMPT = 2 || "+fails+"; exit 3"), "failed").Diagnosis, nil)
	contains(t, c.diagnosed(c.submit("--retries 1", fails)).Diagnosis.Text, "no module named no_such_module")
}

func TestDiagnosisOfAShardAsksForWhatItWasSeenToUse(t *testing.T) {
	c := start(t, "n=1xA100-80")
	// The first job stays until it is seen to be over its quota.
	d := c.diagnosed(c.submit("--gpu-mem 5G", "tessel sim burn --mem 20G --for $([ $TESSEL_JOB_ID = 1 ] && echo 1h || echo 2s)")).Diagnosis
	c.shell(d.Command + " --wait")
}

func TestDiagnosisOfALongLogIsOfTheLatestAttempt(t *testing.T) {
	c := start(t, "n=1xA100-80")
	const fails = "python3 -c 'import no_such_module'"
	const trains = "seq 20000; "
	equal(t, c.reach(c.submit("--retries 1", "test $TESSEL_ATTEMPT = 2 && exit 1; "+trains+fails), "failed").Diagnosis, nil)
	contains(t, c.diagnosed(c.submit("--retries 1", trains+fails)).Diagnosis.Text, "no module named no_such_module")

	twoRanks := "test $TESSEL_ATTEMPT = 2 && exit 3; " + fails + "; " + fails
	equal(t, c.reach(c.submit("--retries 1", twoRanks), "failed").Diagnosis, nil)
}

func TestDiagnosisReadsAColouredErrorAfterARetry(t *testing.T) {
	c := start(t, "n=1xA100-80")
	id := c.submit("--retries 1", `printf '\033[31mMemoryError\033[0m: no room\n' >&2; exit 1`)
	equal(t, c.diagnosed(id).Diagnosis.Cause, "host_out_of_memory")
}

func TestDiagnosisFollowsEachRequeue(t *testing.T) {
	for _, flags := range []string{"", "--nodes 2", "--nodes 2 --each-node"} {
		t.Run(flags, func(t *testing.T) {
			c := start(t, "a=1xT4", "b=1xT4")
			// Where both nodes run it, only the second fails. So each node's log has another length.
			c.write("train.py", "import no_such_module")
			script := "python3 train.py"
			if strings.Contains(flags, "--each-node") {
				script = "test $NODE_RANK = 0 || " + script
			}
			id := c.submit(flags, script)
			equal(t, c.diagnosed(id).Diagnosis.Cause, "missing_module")

			c.write("train.py", "open('data.csv')")
			c.ok("requeue", id)
			equal(t, c.diagnosed(id).Diagnosis.Cause, "missing_file")

			c.write("train.py", "raise SystemExit(1)")
			c.ok("requeue", id)
			equal(t, c.reach(id, "failed").Diagnosis, nil)
		})
	}
}
