package e2e

import (
	"encoding/csv"
	"strings"
	"testing"
)

type billJSON struct {
	Key       string
	Cost      float64
	Allocated float64 `json:"allocated_s"`
	CPUBooked float64 `json:"cpu_booked_s"`
}

func (c *cluster) bills(flags string) []billJSON {
	c.t.Helper()
	return decode[struct{ Rows []billJSON }](c, words("report "+flags)...).Rows
}

func TestBillStandsThroughANewPriceAndARestart(t *testing.T) {
	c := prepare(t, "n=1xT4")
	c.configure("[prices]\nT4 = 3600\nH200 = 9\n")
	c.start()
	id := c.submit("-g 1 --name train", "sleep 0.3")
	c.ok("wait", id, c.submit("--name =tidy", "sleep 0.1"))
	before := c.bills("--by user")[0]
	near := func(got, want float64) {
		t.Helper()
		if got < want*0.99 || got > want*1.01 || want == 0 {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	near(before.Cost, before.Allocated)
	contains(t, c.run("report").said(), `No GPU is of the model "H200"`)

	c.configure("[prices]\nT4 = 36000\n")
	c.ok("reload")
	c.crash("controller")
	c.up()
	equal(t, c.bills("--by user")[0].Cost, before.Cost)
	near(decode[billJSON](c, "show", id).Cost, before.Cost)
	near(c.bills("--by user --reprice")[0].Cost, 10*before.Cost)
	equal(t, c.bills("--by job")[0].Key, id)
	if rows := c.bills("--by name"); len(rows) != 2 || rows[0].Key != "=tidy" || rows[0].Allocated != 0 || rows[0].CPUBooked < 0.1 {
		t.Errorf("the job with no GPU is missing from %+v", rows)
	}
	equal(t, must(csv.NewReader(strings.NewReader(c.ok("report", "--by", "name", "--csv"))).ReadAll())[1][0], "'=tidy")
}

func TestSpentBudgetHoldsNewJobsAndIsRaisedLive(t *testing.T) {
	c := prepare(t, "n=2xT4")
	h, config := newChat(t)
	// A monthly budget would start afresh if the month ended meanwhile.
	c.configure(config + "[weights]\nT4 = 10\n[[account]]\nname = 'lab'\nbudget = '5s'\nperiod = 'total'\n[[user]]\nname = '" + strings.TrimSpace(c.shell("id -un")) + "'\naccount = 'lab'\n")
	c.start()
	first := c.reach(c.submit("-g 1", gate("end")), "running").ID
	h.await("budget", "new GPU jobs wait")
	until(t, "the budget is spent", func() bool { return strings.Contains(c.ok("limits", "--json"), `"spent": true`) })
	submitted := c.run("submit", "-g", "1", "--", "true")
	second := strings.TrimSpace(submitted.stdout)
	contains(t, submitted.said(), "the account lab has used")
	c.waitsFor(second, "budget")
	c.ok("wait", c.submit("", "true")) // It has no GPU, so it spends nothing.
	equal(t, c.show(first).State, "running")
	c.open("end")
	c.ok("wait", first)

	c.crash("controller")
	c.up()
	c.waitsFor(second, "budget")
	contains(t, c.ok("policy", "set", "--dry-run", "account.lab.budget=1h"), second)
	equal(t, c.show(second).State, "queued")
	c.ok("policy", "set", "account.lab.budget=1h")
	c.ok("wait", second)
	c.ok("undo")
	c.waitsFor(c.submit("-g 1", "true"), "budget")
}

func TestJobOverItsBudgetGivesWayWhenThatIsChosen(t *testing.T) {
	c := prepare(t, "n=1xT4")
	c.configure("[[account]]\nname = 'spent'\nbudget = '0h'\nwhen_spent = 'preemptible'\n[[account]]\nname = 'paid'\n")
	c.start()
	over := c.submit("-g 1 --account spent", gate("end"))
	c.reach(over, "running")
	c.ok("wait", c.submit("-g 1 --account paid", "true"))
	c.open("end")
	equal(t, c.reach(over, "succeeded").history(), "preempted exit")
}

func TestLimitsOnJobsCPUsAndModelsHoldAndAreListed(t *testing.T) {
	c := prepare(t, "a=2xA100-80,cpus=16", "t=4xT4,cpus=16")
	c.configure("[limits]\njobs_per_user = 3\ncpus_per_user = 8\ngpus_per_user_by_model = { A100 = 1 }\n")
	c.start()
	c.fails(2, words("submit -g 2 --model A100 --cpus 2 true"), "A100")
	c.reach(c.submit("-g 1 --model A100 --cpus 4", gate("end")), "running")
	contains(t, c.waitsFor(c.submit("-g 1 --model A100 --cpus 1", "true"), "limit").Reason.Text, "A100")
	contains(t, c.waitsFor(c.submit("--cpus 5", "true"), "limit").Reason.Text, "CPU")
	contains(t, strings.Join(strings.Fields(c.ok("limits")), " "), "A100 GPUs 1 1", "running jobs 1 3", "CPUs 4 8")
	contains(t, c.run("policy", "set", "gpus_per_user_by_model.H10=1").said(), `No GPU is of the model "H10"`)
	contains(t, c.run("policy", "set", "user.nobdy.max_gpus=1").said(), `no user named "nobdy"`)
	c.ok("policy", "set", "jobs_per_user=1")
	last := c.submit("-g 1 --model T4 --cpus 1", "true")
	contains(t, c.waitsFor(last, "limit").Reason.Text, "job")
	c.open("end")
	c.ok("wait", last)
}
