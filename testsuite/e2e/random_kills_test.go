package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/inventory"
)

// randomKillRig is an instance whose jobs say for themselves whether they ran, ended or shared a GPU.
type randomKillRig struct {
	*cluster
	// ids has the acknowledgement of each token, in their order.
	ids   []string
	kills map[string]int
}

func TestRandomKillsLoseAndRepeatNothing(t *testing.T) {
	kills, jobsPerKill := 24, 4
	if os.Getenv("TESSEL_TEST_KILLS") == "full" {
		kills, jobsPerKill = 200, 25
	}
	r := &randomKillRig{cluster: start(t, "a=4xT4", "b=4xT4"), kills: map[string]int{}}
	for range kills {
		r.round(jobsPerKill)
	}
	r.up()
	r.run("wait", "--mine")
	r.checkAgainstJobs()
	r.output("-g 4 --nodes 2", "true") // No GPU leaked.
}

// round kills one process while some jobs are submitted and run.
func (r *randomKillRig) round(jobs int) {
	var submitter sync.WaitGroup
	var submitted atomic.Int64
	defer submitter.Wait()
	submitter.Go(func() {
		for range jobs {
			r.submitNext()
			submitted.Add(1)
		}
	})
	moment := 1 + rand.Int64N(int64(jobs)-1)
	until(r.t, "jobs are taken", func() bool { return submitted.Load() >= moment })
	time.Sleep(rand.N(20 * time.Millisecond)) // Or each kill would come just after an answer.
	victim := words("controller shim-a shim-b supervisor")[rand.IntN(4)]
	for victim == "supervisor" && !r.killSupervisor() {
		if submitted.Load() == int64(jobs) {
			victim = "controller"
		}
	}
	r.kills[victim]++
	if victim != "supervisor" {
		r.crash(victim)
		r.up()
	}
	submitter.Wait()
	until(r.t, "the queue is short", func() bool { return len(decode[[]jobJSON](r.cluster, "queue")) <= 2*jobs })
}

func exitCodeOf(token int) int { return token % 3 }

// submitNext tries until it has an id. Its key makes that safe.
func (r *randomKillRig) submitNext() {
	token := len(r.ids)
	// A lock, unlike a file, goes with a job that is killed.
	body := fmt.Sprintf("echo began %d $TESSEL_JOB_ID >>ran; flock -n $TESSEL_GPU_UUIDS sleep 0.05 || echo $? >>shared; echo ended %[1]d $TESSEL_JOB_ID >>ran; exit %d",
		token, exitCodeOf(token))
	line := []string{"submit", "-g", "1", "-o", "/dev/null", "--key", fmt.Sprint(token), fmt.Sprint("--rerun-if-lost=", token%2 == 0), "--", "sh", "-c", body}
	result := r.run(line...)
	for deadline := time.Now().Add(patience); result.status != 0 && time.Now().Before(deadline); {
		result = r.run(line...)
	}
	r.ids = append(r.ids, strings.TrimSpace(result.stdout))
}

// killSupervisor also finds those whose shim has died, and reports whether there was one.
func (r *randomKillRig) killSupervisor() bool {
	helpers := process.Helpers(r.dir + "/")
	for _, i := range rand.Perm(len(helpers)) {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", helpers[i]))
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", helpers[i]))
		// A supervisor's child looks like one for a moment.
		child := slices.ContainsFunc(helpers, func(pid inventory.PID) bool { return strings.Contains(string(status), fmt.Sprintf("PPid:\t%d\n", pid)) })
		if strings.Contains(string(line), string(process.Supervise)) && !child {
			return syscall.Kill(int(helpers[i]), syscall.SIGKILL) == nil
		}
	}
	return false
}

func (r *randomKillRig) checkAgainstJobs() {
	wrote, jobs := map[string]int{}, map[string]jobJSON{}
	for line := range strings.Lines(r.read("ran")) {
		wrote[strings.TrimSpace(line)]++
	}
	for _, j := range decode[[]jobJSON](r.cluster, "queue", "--all") {
		jobs[j.ID] = j
	}
	if len(jobs) != len(r.ids) || r.read("shared") != "" {
		r.t.Errorf("%d jobs for %d acknowledgements; GPUs shared: %q", len(jobs), len(r.ids), r.read("shared"))
	}
	lost, lines := 0, 0
	for token, id := range r.ids {
		j, began, ended := jobs[id], wrote[fmt.Sprint("began ", token, " ", id)], wrote[fmt.Sprint("ended ", token, " ", id)]
		lines += began + ended
		if j.Reason.Code == "supervisor_lost" && began <= 1 {
			lost++
		} else if began != 1 || ended != 1 || j.Reason.Code != "exit" || j.ExitCode == nil || *j.ExitCode != exitCodeOf(token) {
			r.t.Errorf("job %q of token %d began %d times and ended %d: %+v", id, token, began, ended, j)
		}
	}
	if all := strings.Count(r.read("ran"), "\n"); all != lines || lost > r.kills["supervisor"] {
		r.t.Errorf("%d of %d lines are of acknowledged jobs; %d jobs lost their supervisor", lines, all, lost)
	}
	r.t.Logf("%d jobs, of which %d lost their supervisor; kills: %v", len(r.ids), lost, r.kills)
}
