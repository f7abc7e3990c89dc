package plan_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
)

type outcomes = map[job.Number]string

func TestFlexibleJobTakesWhatIsFreeUnlessWaitingEndsItSooner(t *testing.T) {
	for blocker, want := range map[string]string{
		"-g 5": "n:5,6", "-g 4": "n:4,5,6,7", "-g 4 -t 3h": "n:4,5,6,7", "-g 4 -t 20m": "n:0,1,2,3,4,5,6,7 in 20m", "-g 5 -t 2h": "n:0,1,2,3,4,5,6,7 in 2h",
	} {
		w := newWorld("n=8xT4")
		w.submit(blocker)
		w.settle()
		w.teach(5, time.Hour, "-g 8,4,2 -u ann")
		w.teach(5, 9*time.Hour, blocker)
		w.submit("-g 8,4,2 -u ann")
		t.Run(blocker, func(t *testing.T) { w.expect(t, outcomes{2: want}) })
	}
}

func TestWhyOfAJobThatHoldsOutGivesBothTimes(t *testing.T) {
	w := newWorld("n=8xT4")
	w.submit("-g 4 -t 20m", "-g 8,4,2 -t 4h")
	w.settle()
	why := plan.Explain(w.Snapshot, w.rules, w.now, w.job(2), w.admit)
	if why.Reason.Text != "waits for 8 GPUs, to finish sooner than on the 4 GPUs free now" || !slices.Contains(why.Details, "It would take about 60 min on 8 GPUs, and about 2 h on 4 GPUs.") {
		t.Errorf("got %+v", why)
	}
}

func TestNoSizeIsTakenThatIsForecastToPassTheTimeLimit(t *testing.T) {
	w := newWorld("n=8xT4")
	w.submit("-g 6")
	w.teach(5, time.Hour, "-g 8,4,2 -t 3h -u ann")
	w.teach(5, 20*time.Hour, "-g 6")
	w.settle()
	w.submit("-g 8,4,2 -t 3h -u ann")
	if w.settle(); w.job(2).State.Placed() {
		t.Error("it started on 2 GPUs, which take 4 hours")
	}
	w.rules.Limits.GPUsPerUser = gpus(2)
	w.expect(t, outcomes{2: "n:6,7"})
}

func TestLimitRulesOutOnlyTheLargerSizes(t *testing.T) {
	w := newWorld("n=8xT4")
	w.rules.Limits.GPUsPerUser = gpus(6)
	w.submit("-g 8,4,2", "-g 8,4,2", "-g 8,4,2")
	w.expect(t, outcomes{1: "n:0,1,2,3", 2: "n:4,5", 3: "waits"})
}

func TestRunsAtAnySizeTeachOneForecast(t *testing.T) {
	w := newWorld("n=8xT4")
	w.learns = true
	w.submit("-g 6 -u bob", "-g 8,2 -u ann")
	w.settle()
	w.now = w.now.Add(4 * time.Hour)
	w.finish(job.ID{Number: 2})
	w.submit("-g 8,2 -u ann")
	if waiting := w.Runs.Of(w.job(3), w.now).Length; waiting != time.Hour {
		t.Errorf("on 8 GPUs: %v", waiting)
	}
	w.rules.Limits.GPUsPerUser = gpus(2)
	if w.settle(); w.Runs.Of(w.job(3), w.now).Length != 4*time.Hour {
		t.Errorf("on 2 GPUs: %v", w.Runs.Of(w.job(3), w.now).Length)
	}
}

func TestJobThatGaveWayReturnsAtOnceAndGrowsEverMoreSlowly(t *testing.T) {
	w := newWorld("n=8xT4")
	w.submit("-g 8,4,2 -t 20h --yield now")
	for _, patience := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute} {
		w.expect(t, outcomes{1: "n:0,1,2,3,4,5,6,7"})
		frame := w.add(request("-g 2 -t 5m")).Number
		w.expect(t, outcomes{1: "stopping"})
		w.leave(1)
		w.expect(t, outcomes{frame: "n:0,1", 1: "n:2,3,4,5"})
		w.end(frame)
		if wake := w.settle().Wake; wake.Sub(w.now) != patience {
			t.Fatalf("it is to grow in %v, and not %v", wake.Sub(w.now), patience)
		}
		w.now = w.now.Add(patience - time.Second)
		w.expect(t, outcomes{1: "n:2,3,4,5"})
		w.now = w.now.Add(time.Second)
		w.expect(t, outcomes{1: "stopping"})
		w.leave(1)
	}
}

func TestJobGrowsOnlyIntoRoomThatNobodyElseNeeds(t *testing.T) {
	for name, c := range map[string]struct {
		flags  string
		change func(*world)
		grows  bool
	}{
		"free":               {"--yield now", func(*world) {}, true},
		"not preemptible":    {"", func(*world) {}, false},
		"over its limit":     {"--yield now", func(w *world) { w.rules.Limits.GPUsPerUser = gpus(6) }, false},
		"nearly done":        {"--yield now", func(w *world) { w.teach(5, 7*time.Minute, "-g 8,4 -u ann") }, false},
		"reserved for later": {"--yield now", func(w *world) { w.submit("-g 8 --yield now -u bob") }, false},
	} {
		w := newWorld("n=8xT4")
		w.submit("-g 4", "-g 8,4 -u ann "+c.flags)
		w.settle()
		w.end(1)
		c.change(w)
		w.settle()
		w.now = w.now.Add(10 * time.Minute)
		if w.settle(); (w.outcome(2) == "stopping") != c.grows {
			t.Errorf("%s: %s", name, w.outcome(2))
		}
	}
}

func TestTwoJobsNeverGrowIntoTheSameRoom(t *testing.T) {
	w := newWorld("a=8xT4", "b=8xT4")
	w.submit("-g 8", "-g 4", "-g 8,2 --yield now", "-g 8,2 --yield now")
	w.settle()
	w.end(1)
	for range 3 {
		w.settle()
		w.now = w.now.Add(time.Minute)
	}
	w.expect(t, outcomes{3: "stopping", 4: "b:6,7"})
	w.leave(3)
	w.expect(t, outcomes{3: "a:0,1,2,3,4,5,6,7"})
}

func TestMembersStartInTheOrderGiven(t *testing.T) {
	w := newWorld("n=4xT4")
	w.submit("-g 1 --array 1,100,50,2-49")
	var started []job.Index
	for _, start := range w.plan().Starts {
		started = append(started, start.Job.ID.Index)
	}
	if !slices.Equal(started, []job.Index{1, 100, 50, 2}) {
		t.Errorf("got %v", started)
	}
}
