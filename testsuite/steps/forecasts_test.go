package steps

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

func (f *farm) forecastOf(id job.ID) time.Duration {
	return f.core.Snapshot().Runs.Of(f.job(id), f.now).Length.Round(time.Minute)
}

func TestTheHistoryOutlastsARestartAndAFailedCommit(t *testing.T) {
	f := newFarm(t, "", 1)
	f.submit(user, gpus(1))
	f.now = f.now.Add(time.Hour)
	f.finish(0, 0)

	f.submit(user, gpus(1))
	waiting := must(f.offer(user, gpus(1), true))
	f.commit()
	f.now = f.now.Add(3 * time.Hour)
	f.store.failing = true
	f.finish(0, 0)
	if got := f.forecastOf(waiting); got != time.Hour {
		t.Errorf("after a failed commit the forecast is %v", got)
	}

	f.store.failing = false
	f.turn()
	f.restart()
	if got := f.forecastOf(waiting); got != 2*time.Hour {
		t.Errorf("after a restart the forecast is %v", got)
	}
}

func TestAForecastStopsNoJob(t *testing.T) {
	f := newFarm(t, "", 1)
	for range 5 {
		f.submit(user, gpus(1))
		f.finish(0, 0)
	}
	late, waiting := f.submit(user, gpus(1)), f.submit(other, gpus(1))
	f.now = f.now.Add(30 * job.Day)
	f.turn()
	f.expect(job.Running, late)
	f.expect(job.Queued, waiting)
}

// behindFrames is a render farm that is busy with 400 frames, and a still that needs the whole machine.
func behindFrames(t *testing.T) (f *farm, still job.ID) {
	f = newFarm(t, string(must(os.ReadFile("../../configs/render-farm.toml"))), 8)
	frames := array("1-400")
	frames.GPUs *= 2
	f.submit(user, frames)
	return f, f.submit(other, gpus(8))
}

func (f *farm) moveToTop(caller controller.Caller, id job.ID) (note string) {
	defer f.turn()
	return must(f.core.Tune(f.t.Context(), f.now, caller, &rank.Tuning{Move: &rank.Move{Job: id, Side: rank.Top}})).Note
}

// rendersBefore ends what runs every ten minutes, and counts how often until a job runs.
func (f *farm) rendersBefore(id job.ID) (rounds int) {
	for ; f.job(id).State != job.Running && rounds < 100; rounds++ {
		f.now = f.now.Add(10 * time.Minute)
		f.finish(0, 0)
	}
	return rounds
}

func TestAStillGetsItsTurnAmongFramesAndItsOwnersMoveSaysWhen(t *testing.T) {
	f, still := behindFrames(t)
	if note := f.moveToTop(other, still); !strings.Contains(note, "until its turn, which comes after a wait of 1h") {
		t.Errorf("the move says %q", note)
	}
	if rounds := f.rendersBefore(still); rounds < 6 || rounds > 7 {
		t.Errorf("it waited for %d rounds of frames", rounds)
	}
}

func TestAnOperatorsMoveGivesAStillItsTurnAtOnce(t *testing.T) {
	f, still := behindFrames(t)
	if note := f.moveToTop(operator, still); note != "" {
		t.Errorf("the move says %q", note)
	}
	if rounds := f.rendersBefore(still); rounds != 1 {
		t.Errorf("it waited for %d rounds of frames", rounds)
	}
}
