package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
)

func TestStoriesWithForecasts(t *testing.T) {
	for name, story := range map[string][2]string{
		"held GPUs go to a job that is forecast to end in time, and to no other": {"n=3xT4", `
			ran 5 1h -g 1 -u ann
			ran 5 10m -g 1 -u bob
			ran 5 3h -g 1 -u cat
			-g 1 -u ann
			-g 3 -u dan -q urgent
			after 30m
			-g 1 -u cat; -g 1 -u bob
			is 2 n:0,1,2 in 30m; 3 waits; 4 n:1
			why 2 with about 30 min left by forecast`},
		"a limit that is far too long does not keep a job out": {"n=2xT4", `
			ran 5 5m -g 1 -t 2d -u bob
			-g 1 -t 1h -u ann
			-g 2 -t 1h -u dan
			after 30m
			-g 1 -t 2d -u bob
			is 2 n:0,1 in 30m; 3 n:1`},
		"a few quick runs are too little to go on": {"n=2xT4", `
			ran 5 9h -g 1 -u ann
			ran 2 1s -g 1 -u bob
			-g 1 -t 1h -u ann
			-g 2 -u dan -q urgent
			after 30m
			-g 1 -u bob
			is 3 waits
			ran 3 1s -g 1 -u bob
			is 3 n:1`},
		"nothing is kept idle for long for a job that has only just come": {"n=2xT4", `
			ran 5 9h -g 1 -u ann
			-g 1 -u ann
			-g 2 -u dan
			is 2 waits
			why 2 Nothing is kept idle for this job yet
			after 3h
			is 2 n:0,1 in 6h`},
		"lending ends once the job that was in the way has gone": {"n=2xT4", `
			ran 5 1h -g 1 -u ann
			ran 16 2m -g 1 -u bob
			ran 5 1m -g 2 -u dan
			-g 1 -u ann
			-g 2 -u dan
			after 30m
			after 5m
			-g 1 -u bob
			is 3 n:1
			after 25m
			end 1
			-g 1 -u bob
			is 3 n:1; 4 waits
			why 4 has lent its GPUs long enough
			why 2 has run longer than any job like it
			end 3
			is 2 n:0,1`},
		"a short job passes a long one of another shape, until that has waited three times its length": {"n=1xT4", `
			ran 5 5h -g 1 -c 2 -u ann
			ran 5 1m -g 1 -u ann
			-g 1 -t 9d -u bob
			-g 1 -c 2 -u ann; -g 1 -u ann
			end 1
			is 3 n:0
			after 15h
			-g 1 -u ann
			end 3
			is 2 n:0`},
		"a long time limit costs a job with no forecast no more than having none": {"n=1xT4", `
			ran 5 1h -g 1 -t 1h -u cat
			-g 1 -t 1h -u cat
			-g 1 -t 7d -u ann; -g 1 -u bob
			end 1
			is 2 n:0`},
		"the name of a quick job moves nobody up the queue": {"n=1xT4", `
			ran 8 5h -g 1 -u ann/train
			ran 8 1m -g 1 -u ann/quick
			ran 8 1h -g 1 -u bob
			-g 1 -t 9d -u cat
			-g 1 -u ann/quick; -g 1 -u bob
			end 1
			is 3 n:0`},
		"a user's jobs of one shape keep their order, whatever their names": {"n=2xT4", `
			ran 8 5h -g 1 -u ann/train
			ran 8 1m -g 1 -u ann/quick
			-g 1 -t 1h -u cat
			-g 2 -t 1m -u dan
			after 30m
			-g 1 -u ann/train; -g 1 -u ann/quick
			is 3 waits; 4 waits
			end 3
			is 4 n:1`},
		"a preemptible job gives way when it fills a queue's limit": {"n=8xT4", `
			-g 2 -q capped -u ann --yield now; -g 1 -q capped -u cat
			-g 1 -q capped -u bob
			is 1 stopping; 2 n:0
			leave 1
			is 1 waits; 3 n:3`},
		"only a job that is likely to reach maintenance keeps off its node": {"n=3xT4", `
			reserve n 0 300d 1d
			-g 1 -u new
			is 1 n:0
			ran 5 1h -g 1 -u ann
			ran 5 1d -g 1 -u bob
			reserve n 0 2d 1d
			-g 1 -u ann; -g 1 -u bob; -g 1 -u new
			is 2 n:1; 4 waits
			why 3 maintenance`},
		"a share waits half an hour for other room before it empties a machine": {"n=8xT4", `
			-g 8 --yield now
			-g 0.125 -t 8h
			after 29m
			is 1 n:0,1,2,3,4,5,6,7
			after 1m
			is 1 stopping`},
		"a share that finds other room meanwhile stops nobody": {"a=8xT4 b=1xT4", `
			-g 8 --yield now; -g 1 -t 20m
			-g 0.125 -t 8h
			after 20m
			end 2
			is 1 a:0,1,2,3,4,5,6,7; 3 b:0`},
	} {
		t.Run(name, func(t *testing.T) { newWorld(strings.Fields(story[0])...).play(t, story[1]) })
	}
}

func TestForecastsSteerNothingWhenTheyAreOff(t *testing.T) {
	w := newWorld("n=2xT4")
	w.rules.Forecasts = false
	w.play(t, `
		ran 5 1h -g 1 -u ann
		ran 5 1m -g 1 -u bob
		-g 1 -u ann; -g 2 -u dan
		after 30m
		-g 1 -u bob
		is 2 n:0,1 open; 3 n:1 open`)
}

func TestAnExpectedStartSaysWhetherItIsAForecast(t *testing.T) {
	for running, want := range map[string]plan.Wait{
		"-g 1 -u ann":       {ExpectedStart: noon.Add(time.Hour), IsForecast: true},
		"-g 1 -u bob -t 2h": {ExpectedStart: noon.Add(2 * time.Hour)},
	} {
		w := newWorld("n=1xT4")
		w.play(t, "ran 5 1h -g 1 -u ann\n"+running+"\n-g 1 -u ann; -g 1 -u ann")
		made := w.plan()
		for _, number := range []job.Number{2, 3} {
			got := made.ListedWait(w.job(number))
			if !got.ExpectedStart.Round(time.Second).Equal(want.ExpectedStart) || got.IsForecast != want.IsForecast {
				t.Errorf("behind %s, job %d starts at %v (a forecast: %v)", running, number, got.ExpectedStart, got.IsForecast)
			}
			want = plan.Wait{ExpectedStart: want.ExpectedStart.Add(time.Hour), IsForecast: true}
		}
	}
}

func TestAJobThatMayNotBorrowIsNotExpectedToStartAtOnce(t *testing.T) {
	w := newWorld("n=2xT4")
	w.play(t, `
		ran 5 1h -g 2 -t 1h -u dan
		ran 1 1s -g 1 -u bob
		-g 1 -t 5m -u ann
		-g 2 -t 1h -u dan -q urgent
		-g 1 -u bob
		is 3 waits`)
	if got := w.plan().ListedWait(w.job(3)).ExpectedStart; !got.Equal(noon.Add(65 * time.Minute)) {
		t.Errorf("it is expected at %v", got)
	}
}

func TestAnIdleJobIsSparedWhileABusyOneIsInTheWayForLonger(t *testing.T) {
	w := newWorld("n=2xT4")
	w.play(t, "-g 1 -t 2h; -g 1 -t 2d; -g 2")
	first, second := job.ID{Number: 1}, job.ID{Number: 2}
	if waiter, wanted := w.plan().Waiter(first, []job.ID{first}); wanted {
		t.Errorf("job %s would start no sooner", waiter)
	}
	for _, idle := range []job.ID{first, second} {
		if _, wanted := w.plan().Waiter(idle, []job.ID{first, second}); !wanted {
			t.Errorf("both are idle, and job %s is spared", idle)
		}
	}
}
