package state

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// model is the live jobs, as a plain map has them.
type model map[job.ID]*job.Job

func (m model) check(t *testing.T, view *View) {
	t.Helper()
	want := slices.SortedFunc(maps.Values(m), func(a, b *job.Job) int { return a.ID.Compare(b.ID) })
	if !slices.Equal(view.Jobs(), want) || !slices.Equal(slices.Collect(view.AllJobs()), want) || view.JobCount() != len(want) {
		t.Fatalf("the view has %d jobs, and the model %d others", view.JobCount(), len(want))
	}
	for id, j := range m {
		if view.Live(id) != j {
			t.Fatalf("job %s is not found", id)
		}
	}
}

// checkIndexes compares them with what a walk over the view's jobs gives.
func checkIndexes(t *testing.T, s *State) {
	t.Helper()
	if !maps.Equal(s.Waiting(), s.CountWaiting()) || s.LiveOf(0) != s.JobCount() || !slices.Equal(s.PlacedOn("n"), s.PlacedByNode()["n"]) {
		t.Fatal("an index differs from the jobs")
	}
	var children []job.ID
	for j := range s.AllJobs() {
		if len(j.Request.After) > 0 {
			children = append(children, j.ID)
		}
	}
	if !slices.Equal(s.Children.Of(job.ID{Number: 1}), children) {
		t.Fatal("the index of children differs from the jobs")
	}
}

func randomJob(dice *rand.Rand, states ...job.State) *job.Job {
	j := &job.Job{ID: job.ID{Number: 2 + job.Number(dice.IntN(4*maxChunk))}, State: states[dice.IntN(len(states))]}
	if j.State.Placed() {
		j.Attempts = []job.Attempt{{Parts: []job.Part{{Node: "n"}}}}
	}
	if dice.IntN(3) == 0 {
		j.Request.After = []job.Dependency{{Job: job.ID{Number: 1}, On: job.OnAny}}
	}
	return j
}

func TestPublishedViewsNeverChangeAndARollbackUndoesAll(t *testing.T) {
	dice, s := rand.New(rand.NewPCG(1, 2)), New()
	s.Commit()
	committed, published := model{}, map[*View]model{}
	for round := range 200 {
		states := []job.State{job.Queued, job.Running, job.Failed}
		if round > 100 { // The list shrinks again, until it is empty.
			states = []job.State{job.Failed}
		}
		open := maps.Clone(committed)
		for range dice.IntN(300) {
			j := randomJob(dice, states...)
			s.PutJob(j)
			open[j.ID] = j
			if j.State.Ended() {
				delete(open, j.ID)
			}
		}
		open.check(t, &s.View)
		if dice.IntN(3) == 0 {
			s.Rollback()
		} else {
			s.Commit()
			committed = open
		}
		committed.check(t, &s.View)
		checkIndexes(t, s)
		published[s.Published()] = committed
	}
	for view, then := range published {
		then.check(t, view)
	}
}

func TestRollbackLeavesOnlyWhatIsVolatile(t *testing.T) {
	s := New()
	counts := NewMap[inventory.NodeName, int](s)
	s.SetNode("old", &Node{Node: link.Node{Name: "old"}, Reported: 1})
	s.SetConnection("old", 1)
	counts.Set("old", 1)
	s.Commit()
	before := s.Published()

	s.SetNode("new", &Node{})
	s.SetConnection("old", 2)
	s.Site.LastChange, s.LastNumber = 5, 7
	counts.Delete("old")
	counts.Set("new", 1)
	s.Rollback()

	if s.Node("new") != nil || s.Site.LastChange != 0 || counts.Has("new") || counts.Get("old") != 1 {
		t.Error("a change has outlasted its transaction")
	}
	if s.LastNumber != 7 || s.Connected("old") || s.PlanNodes()[0].Unavailable == "" {
		t.Error("an id could be used again, or a closed connection is open")
	}
	if !before.Connected("old") || before.PlanNodes()[0].Unavailable != "" {
		t.Error("a published view has changed")
	}
}
