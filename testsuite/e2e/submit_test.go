package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func TestSubmitWaitsAndGivesTheJobsStatus(t *testing.T) {
	c := start(t, "n=1xT4")
	equal(t, c.run("submit", "--wait", "--", "sh", "-c", "echo done >file; exit 7"), result{stdout: "1\n", status: 7})
	equal(t, c.read("file"), "done\n")
	equal(t, c.run(words("submit --wait -- true")...), result{stdout: "2\n"})
	c.fails(124, words("submit --wait -t 1s -- sleep 600"), "job 3 ended", "time limit")
}

func TestChdirOutranksAScriptAndYieldsToQsub(t *testing.T) {
	c := start(t, "n=1xT4")
	for _, name := range words("slurm own flag") {
		check(t, os.Mkdir(filepath.Join(c.work, name), 0o755))
	}
	c.write("job.sh", "#!/bin/sh\n#SBATCH --chdir=slurm\n#TESSEL --chdir own\nbasename $PWD\n")
	c.ok(words("submit --wait -o one job.sh")...)
	c.ok(words("submit --wait -o two --chdir flag job.sh")...)
	c.ok(words("qsub -W block=true -d flag -o " + c.work + "/three job.sh")...)
	equal(t, c.read("own/one")+c.read("flag/two")+c.read("three"), "own\nflag\nflag\n")
}

func trivial(gpus inventory.Share) *api.Submission {
	return &api.Submission{
		Request: job.Request{Nodes: 1, GPUNeed: job.GPUNeed{GPUs: gpus}},
		Files:   job.Files{Folder: "/"}, Program: job.Program{Command: job.Command{Args: []job.Raw{"true"}}},
	}
}

func TestManyJobsInOneCallAreEachStoredOrRefused(t *testing.T) {
	c := start(t, "n=1xT4")
	client := api.NewClient(api.Endpoint{Socket: filepath.Join(c.dir, "run", "controller.sock")})
	var jobs []*api.Submission
	for range 1000 {
		one := trivial(inventory.WholeGPU)
		one.Hold = true
		jobs = append(jobs, one)
	}
	jobs[1].Request.GPUs *= 2
	jobs[2].Request.Now, jobs[2].Hold = true, false
	jobs[3].Program.Args = nil
	jobs[4].Request.After = []job.Dependency{{Job: job.ID{Number: 5000}, On: job.OnSuccess}}
	if _, err := client.SubmitJobs(t.Context(), append(jobs, trivial(0))); !errors.Is(err, api.ErrRefused) {
		t.Errorf("1,001 jobs gave %v", err)
	}
	receipts := must(client.SubmitJobs(t.Context(), jobs))
	stored := job.Number(0)
	for i, receipt := range receipts {
		if refused := i >= 1 && i <= 4; refused {
			equal(t, receipt.ID == job.ID{} && receipt.Refusal != "", true)
		} else {
			stored++
			equal(t, receipt, api.Receipt{ID: job.ID{Number: stored}})
		}
	}
	equal(t, stored, 996)

	c.crash("controller")
	c.up()
	equal(t, len(must(client.Jobs(t.Context(), &job.Selector{}))), 996)
	// The call that failed left its keys in the jobs.
	equal(t, slices.Equal(must(client.SubmitJobs(t.Context(), jobs))[5:], receipts[5:]), true)
	reused := []*api.Submission{trivial(inventory.WholeGPU)}
	equal(t, must(client.SubmitJobs(t.Context(), reused))[0].ID.Number, 997)
	equal(t, must(client.SubmitJobs(t.Context(), reused))[0].ID.Number, 998)
}

func TestNoArgumentBecomesAJobsName(t *testing.T) {
	c := start(t, "n=1xT4")
	c.fails(2, words("submit -- HF_TOKEN=secret python train.py"), "--env")
	equal(t, c.show(strings.TrimSpace(c.ok("submit", "--hold", "--", "python train.py --token a/secret"))).Name, "python")
}

func TestScriptIsToldThatItRunsAsACopy(t *testing.T) {
	c := start(t, "n=1xT4")
	check(t, os.Mkdir(filepath.Join(c.work, "src"), 0o755))
	c.write("src/train.py", "#!/bin/sh\necho $PYTHONPATH\n")
	c.ok("submit", "--wait", "src/train.py")
	equal(t, c.ok("logs", "1"), filepath.Join(c.work, "src")+"\n")
	equal(t, c.run("requeue", "1").said(), "")
	c.ok("wait", "1")
	c.write("src/train.py", "#!/bin/sh\ncd $(dirname \"$0\")\n")
	c.fails(0, words("requeue 1"), "src/train.py has changed", "submit the file again")
	c.fails(0, words("submit --hold src/train.py"), "runs a copy", "tessel submit --")
}

func TestKeyTellsARetryFromOtherWork(t *testing.T) {
	c := start(t, "n=1xT4")
	const flags = "--key k --begin +1h --env SEED=1"
	equal(t, c.submit(flags, "true"), c.submit(flags, "true"))
	for _, other := range []string{"--key k --begin +2h --env SEED=1", "--key k --begin +1h --env SEED=2", flags + " --array 4-6"} {
		c.fails(2, words("submit "+other+" -- sh -c true"), "its own --key")
	}
}

func TestBeginIsReadInTheCallersZone(t *testing.T) {
	c := prepare(t)
	c.write("job.sh", "true\n")
	for _, test := range []struct{ zone, begin, want string }{
		{"JST-9", "2031-01-31T18:00", "2031-01-31T09:00:00Z"},
		{"EST5EDT,M3.2.0,M11.1.0", "2031-07-01T18:00", "2031-07-01T22:00:00Z"},
		{"EST5EDT,M3.2.0,M11.1.0", "2031-03-09T02:30", "2031-03-09T07:00:00Z"},
		{"CET-1CEST,M3.5.0,M10.5.0/3", "2031-03-30T02:30", "2031-03-30T01:00:00Z"},
	} {
		c.env = append(c.env, "TZ="+test.zone)
		reading := decode[struct{ Request struct{ Begin time.Time } }](c, "parse", "--begin", test.begin, "job.sh")
		equal(t, reading.Request.Begin.UTC().Format(time.RFC3339), test.want)
	}
	c.env = append(c.env, "TZ=Asia/Tokio")
	c.fails(2, words("parse --begin 18:00 job.sh"), "Asia/Tokio", "no time zone")
}

func TestValueThatIsNotUTF8IsRefusedAtOnce(t *testing.T) {
	c := start(t, "n=1xT4")
	c.fails(2, []string{"submit", "--key", "a\xff", "--", "true"}, "UTF-8")
	c.fails(2, []string{"edit", c.submit("--hold", "true"), "--account", "a\xff"}, "UTF-8")
}
