package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

func TestCommitsAreFenced(t *testing.T) {
	s := open(t)
	first, second := must(s.TakeOver(t.Context(), time.Now())), must(s.TakeOver(t.Context(), time.Unix(0, 0)))
	if err := s.Commit(t.Context(), &controller.Batch{Epoch: first.Epoch}); !errors.Is(err, controller.ErrDeposed) || second.Epoch <= first.Epoch {
		t.Errorf("epoch %d could commit after %d: %v", first.Epoch, second.Epoch, err)
	}
}

// submissions is a batch of waiting jobs, which share one environment.
func submissions(first job.Number, count int) (batch controller.Batch) {
	blobs := must((&job.Program{Script: []byte("#!/bin/sh\npython train.py\n"), Env: []job.Raw{"PATH=/usr/bin"}}).Pack())
	for number := first; number < first+job.Number(count); number++ {
		event := &job.Event{
			Notice: job.Notice{At: origin, Kind: job.EventSubmitted, Job: job.ID{Number: number}},
			Submission: &job.Submission{
				Owner: job.User{UID: 1000, Name: "ann"}, Key: job.Key(fmt.Sprintf("%026d", number)), Program: blobs.Hashes(),
				Request: job.Request{Name: "train", Account: "lab", Queue: "main", Nodes: 1, CPUs: 4000, Memory: 16 << 30, Time: time.Hour, Grace: time.Minute},
				Files:   job.Files{Folder: "/home/ann/project", Stdout: "train-%j.out"},
			},
		}
		batch.Events, batch.Jobs = append(batch.Events, event), append(batch.Jobs, must(job.Apply(nil, event)))
	}
	batch.Programs = []controller.StoredProgram{{Owner: 1000, Blobs: blobs, At: origin}}
	return batch
}

func TestBatchThatIsRefusedLeavesNothingAndDeposesNobody(t *testing.T) {
	b := newLedgerRig(t)
	batch := submissions(1, 3)
	batch.Epoch, batch.Jobs[2].Key = b.epoch, batch.Jobs[0].Key
	if err := b.Commit(b.ctx, &batch); err == nil || errors.Is(err, controller.ErrDeposed) {
		t.Errorf("a repeated key gave %v", err)
	}
	b.commit(submissions(4, 1))
	if got := b.text("SELECT number FROM jobs UNION ALL SELECT job FROM events"); got != "4, 4" {
		t.Error(got)
	}
}

func TestLongQueueIsLoadedInOrder(t *testing.T) {
	b := newLedgerRig(t)
	batch := submissions(1<<40, 1500)
	b.commit(batch)
	saved := must(b.TakeOver(b.ctx, origin))
	if saved.LastNumber != 1<<40+1499 || !sameJSON(saved.Jobs, batch.Jobs) {
		t.Errorf("%d jobs, up to %d", len(saved.Jobs), saved.LastNumber)
	}
}

func sameJSON[T any](a, b T) bool { return bytes.Equal(must(json.Marshal(a)), must(json.Marshal(b))) }

func TestAnyBytesInTextComeBack(t *testing.T) {
	for i, text := range []string{"a\x00b", "\xff\xfe", `\u0000`, "\\\x00", mark + "00", "é'\"$1?"} {
		b := newLedgerRig(t)
		j := running(1, origin, text, whole("g0"))
		j.Key, j.Request.Name, j.Request.Account = job.Key(text), text, text
		payer := rank.Payer{User: text, Account: text}
		b.commit(controller.Batch{
			Jobs: []*job.Job{j}, Events: []*job.Event{{Notice: job.Notice{At: origin, Kind: job.EventAssigned, Job: j.ID, Text: text}}},
			Uses: rank.Uses{payer: {Amount: 1, At: origin}}, Changes: []*rank.Change{{ID: 1, Text: text, At: hour(1)}, {ID: 2, Undoes: 1, At: hour(1)}},
		})
		must(0, b.Expire(b.ctx, origin))
		inJSON := string([]rune(text))
		if got := must(b.JobWithKey(b.ctx, 1000, j.Key)); got != j.ID || must(b.Job(b.ctx, j.ID)).Request.Name != inJSON {
			t.Errorf("%d: the key finds %v, or the name has changed", i, got)
		}
		if got := must(b.Changes(b.ctx, 5)); got[0].Text != inJSON || must(b.Events(b.ctx, job.EventFilter{Job: j.ID}, 0, 5))[0].Text != inJSON {
			t.Errorf("%d: %+v", i, got)
		}
		if got := b.report(usage.Query{By: []usage.Dimension{usage.ByUser, usage.ByAccount}}).Rows; !slices.Equal(got[0].Keys, []string{text, text}) {
			t.Errorf("%d: the report has %q", i, got[0].Keys)
		}
		if got := must(b.TakeOver(b.ctx, origin)).Uses; got[payer].Amount != 1 || b.text("SELECT state FROM job_list") != "running" {
			t.Errorf("%d: %+v", i, got)
		}
	}
}

func TestNodesAreLoadedInTheOrderOfTheirBytes(t *testing.T) {
	b := newLedgerRig(t)
	nodes := map[inventory.NodeName]*link.Node{}
	for _, name := range []inventory.NodeName{"b", "a-2", "a1", "Z", "gone"} {
		nodes[name] = &link.Node{}
		nodes[name].Name = name
	}
	b.commit(controller.Batch{Nodes: nodes})
	b.commit(controller.Batch{Nodes: map[inventory.NodeName]*link.Node{"gone": nil}})
	var got []inventory.NodeName
	for _, node := range must(b.TakeOver(b.ctx, origin)).Nodes {
		got = append(got, node.Name)
	}
	if !slices.Equal(got, []inventory.NodeName{"Z", "a-2", "a1", "b"}) {
		t.Error(got)
	}
}

func TestEndedJobsMembersAndTheirEventsAreFound(t *testing.T) {
	b := newLedgerRig(t)
	for range 3 {
		b.end(b.start(origin, "ann"), hour(1))
	}
	var members []*job.Job
	for index := range job.Index(3) {
		j := running(9, origin, "ann")
		j.ID.Index, j.ID.Member = index, true
		b.record(origin, job.EventAssigned, j)
		members = append(members, j)
	}
	b.end(members[1], hour(1))
	if got := must(b.EndedJobs(b.ctx, controller.Shortlist{}, must(b.EndedBefore(b.ctx, 2)), 1)); len(got) != 1 || got[0].ID.Number != 2 {
		t.Errorf("ended jobs: %+v", got)
	}
	if got := must(b.Members(b.ctx, members[1].ID, members[2].ID)); !sameJSON(got, members[1:]) {
		t.Errorf("members: %+v", got)
	}
	if got := must(b.MemberEnds(b.ctx, 9)); !slices.Equal(got, []controller.MemberEnd{{ID: members[1].ID, State: job.Failed, Code: job.ReasonExit}}) {
		t.Errorf("ends: %+v", got)
	}
	for id, want := range map[job.ID][]job.Sequence{{}: {9, 10}, {Number: 2}: {3, 4}, {Number: 9}: {9, 10}, members[1].ID: {8, 10}} {
		if got := must(b.Events(b.ctx, job.EventFilter{Job: id}, must(b.SequenceBefore(b.ctx, job.EventFilter{Job: id}, 2)), 5)); len(got) != 2 || got[0].Sequence != want[0] || got[1].Sequence != want[1] {
			t.Errorf("events of %v: %+v", id, got)
		}
	}
}

func TestSiteUsesAndChangesAreKept(t *testing.T) {
	b := newLedgerRig(t)
	by, ann, bob := job.User{UID: 1<<32 - 2}, rank.Payer{User: "ann"}, rank.Payer{User: "bob"}
	b.commit(controller.Batch{
		Uses:    rank.Uses{ann: {Amount: 1, At: origin}, bob: {Amount: 2, At: origin}},
		Changes: []*rank.Change{{ID: 1, By: by, Shifts: []rank.Shift{{Job: job.ID{Number: 1}}}}, {ID: 2, By: by}},
	})
	b.commit(controller.Batch{
		Uses: rank.Uses{ann: {Amount: 0.1, At: hour(1)}, bob: {}}, Site: &state.Site{LastChange: 3},
		Changes: []*rank.Change{{ID: 3, By: by, Undoes: 2}},
	})
	if latest := must(b.Change(b.ctx, 0, by.UID)); latest.ID != 1 || len(latest.Shifts) != 1 || must(b.Change(b.ctx, 2, 0)).UndoneBy != 3 {
		t.Errorf("%+v", latest)
	}
	if got := must(b.Changes(b.ctx, 3)); len(got) != 3 || got[0].ID != 1 || got[0].Shifts != nil {
		t.Errorf("%+v", got)
	}
	if saved := must(b.TakeOver(b.ctx, origin)); saved.Site.LastChange != 3 || len(saved.Uses) != 1 || saved.Uses[ann].Amount != 0.1 || !saved.Uses[ann].At.Equal(hour(1)) {
		t.Errorf("%+v", saved)
	}
}

func TestOnlyTheUsersOwnUnusedProgramsAreDropped(t *testing.T) {
	b := newLedgerRig(t)
	batch := submissions(1, 1)
	unused := must((&job.Program{Script: []byte("unused")}).Pack())
	b.commit(batch)
	needed := must(b.BlobBytes(b.ctx, 1000))
	b.commit(controller.Batch{Programs: []controller.StoredProgram{{Owner: 1000, Blobs: unused}, {Owner: 1001, Blobs: unused}}})
	must(0, b.DropUnusedBlobs(b.ctx, 1000))
	if own, other := must(b.BlobBytes(b.ctx, 1000)), must(b.BlobBytes(b.ctx, 1001)); own != needed || other == 0 {
		t.Errorf("left %d of %d, and %d of another's", own, needed, other)
	}
}

func TestExpiryKeepsWhatLiveJobsNeed(t *testing.T) {
	s, ctx, old := open(t), t.Context(), time.Unix(1e9, 0)
	batch := &controller.Batch{Epoch: must(s.TakeOver(ctx, old)).Epoch}
	for i, state := range []job.State{job.Queued, job.Queued, job.Failed} {
		blobs := must((&job.Program{Script: []byte(state), Env: []job.Raw{"SHARED=1"}}).Pack())
		j := &job.Job{ID: job.ID{Number: job.Number(i + 1)}, State: state, Submission: job.Submission{Program: blobs.Hashes()}}
		batch.Jobs, batch.Programs = append(batch.Jobs, j), append(batch.Programs, controller.StoredProgram{Blobs: blobs, At: old})
		batch.Events = append(batch.Events, &job.Event{Notice: job.Notice{Job: j.ID, At: old.Add(time.Duration(i) * time.Hour)}})
	}
	if err := s.Commit(ctx, batch); err != nil {
		t.Fatal(err)
	}
	before := must(s.BlobBytes(ctx, 0))
	if err := s.Expire(ctx, old.Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	_, kept, _ := s.Blob(ctx, 0, batch.Jobs[0].Program[2])
	events := must(s.Events(ctx, job.EventFilter{}, 0, 10))
	if freed := before - must(s.BlobBytes(ctx, 0)); !kept || int(freed) != len(job.Failed) || len(events) != 2 || events[0].Sequence != 2 {
		t.Errorf("kept %v, freed %d bytes, left %+v", kept, freed, events)
	}
	if saved := must(s.TakeOver(ctx, old)); len(saved.Jobs) != 2 || saved.LastNumber != 3 {
		t.Errorf("%+v", saved)
	}
}

func TestTheLastRecordOfEachKindOfRunIsKept(t *testing.T) {
	b := newLedgerRig(t)
	record := func(name string, lengths ...time.Duration) (r forecast.Record) {
		r.Kind = forecast.Kind{User: "ann", Name: name}
		for _, length := range lengths {
			r.Runs = append(r.Runs, forecast.Run{EndedAt: time.Unix(1e9, 0).UTC(), Length: length})
		}
		return r
	}
	kept := record("a\x00'", time.Hour, time.Minute)
	for _, runs := range [][]forecast.Record{{record("dropped", time.Hour), record(kept.Kind.Name, time.Hour), kept}, {record("dropped")}} {
		b.commit(controller.Batch{Runs: runs})
	}
	if diff := cmp.Diff([]forecast.Record{kept}, must(b.TakeOver(b.ctx, origin)).Runs); diff != "" {
		t.Error(diff)
	}
}
