package simulation

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/store"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

func openStore(s seed) (opened controller.Store, closeIt func()) {
	if !s.thorough() {
		return &memoryStore{
			jobs: map[job.ID]*job.Job{}, nodes: map[inventory.NodeName]link.Node{}, blobs: map[job.Hash][]byte{}, uses: rank.Uses{},
			spools: map[link.SpoolID]link.ReadingNumber{}, totals: map[job.ID][]usage.Record{},
		}, func() {}
	}
	folder, err := os.MkdirTemp("/dev/shm", "tessel-simulation") // A sync costs nothing there.
	if err != nil {
		folder = must(os.MkdirTemp("", "tessel-simulation"))
	}
	database := must(store.Open(context.Background(), filepath.Join(folder, "tessel.db")))
	return database, func() { _, _ = database.Close(), os.RemoveAll(folder) }
}

// memoryStore has as much of a Store as the simulation calls on.
type memoryStore struct {
	controller.Store
	epoch  link.Epoch
	jobs   map[job.ID]*job.Job
	nodes  map[inventory.NodeName]link.Node
	blobs  map[job.Hash][]byte
	uses   rank.Uses
	runs   []forecast.Record
	spools map[link.SpoolID]link.ReadingNumber
	totals map[job.ID][]usage.Record
}

// reread loses whatever a database would not have kept.
func reread[T any](value T) (read T) {
	if err := json.Unmarshal(must(json.Marshal(value)), &read); err != nil {
		panic(err)
	}
	return read
}

func (s *memoryStore) TakeOver(context.Context, time.Time) (*controller.Saved, error) {
	s.epoch++
	saved := &controller.Saved{Epoch: s.epoch, Uses: maps.Clone(s.uses), Runs: reread(s.runs), Nodes: reread(slices.Collect(maps.Values(s.nodes)))}
	for _, id := range slices.SortedFunc(maps.Keys(s.jobs), job.ID.Compare) {
		saved.LastNumber = id.Number
		if !s.jobs[id].State.Ended() {
			saved.Jobs = append(saved.Jobs, reread(s.jobs[id]))
		}
	}
	return saved, nil
}

func (s *memoryStore) Commit(_ context.Context, batch *controller.Batch) error {
	for _, j := range batch.Jobs {
		s.jobs[j.ID] = j
	}
	for name, record := range batch.Nodes {
		s.nodes[name] = *record
	}
	for _, program := range batch.Programs {
		for _, blob := range program.Blobs {
			s.blobs[blob.Hash] = blob.Data
		}
	}
	maps.Copy(s.uses, batch.Uses)
	for _, record := range batch.Runs {
		s.runs = append(slices.DeleteFunc(s.runs, func(old forecast.Record) bool { return reflect.DeepEqual(old.Kind, record.Kind) }), record)
	}
	for _, readings := range batch.Readings {
		for _, r := range readings.List {
			if r.Number > s.spools[readings.Spool] {
				s.spools[readings.Spool] = r.Number
				s.count(&r)
			}
		}
	}
	return nil
}

func (s *memoryStore) count(r *link.UsageSample) {
	id, attempt := r.Attempt.Job, int32(r.Attempt.Number)
	if i := slices.IndexFunc(s.totals[id], func(total usage.Record) bool { return total.Attempt == attempt && total.GPU == r.GPU }); i >= 0 {
		s.totals[id][i].SM.Known += r.SM.Known
	} else {
		s.totals[id] = append(s.totals[id], usage.Record{Attempt: attempt, GPU: r.GPU, Measured: r.Measured})
	}
}

func (s *memoryStore) Job(_ context.Context, id job.ID) (*job.Job, error) { return s.jobs[id], nil }

func (s *memoryStore) JobWithKey(_ context.Context, owner job.UID, key job.Key) (job.ID, error) {
	for id, j := range s.jobs {
		if j.Owner.UID == owner && j.Key == key {
			return id.Array(), nil
		}
	}
	return job.ID{}, nil
}

func (s *memoryStore) MemberEnds(_ context.Context, array job.Number) (ends []controller.MemberEnd, err error) {
	for id, j := range s.jobs {
		if id.Member && id.Number == array && j.State.Ended() {
			ends = append(ends, controller.MemberEnd{ID: id, State: j.State, Code: j.Reason.Code})
		}
	}
	return ends, nil
}

func (s *memoryStore) Usage(_ context.Context, id job.ID) ([]usage.Record, error) {
	return s.totals[id], nil
}

func (s *memoryStore) Blob(_ context.Context, _ job.UID, hash job.Hash) ([]byte, bool, error) {
	data, kept := s.blobs[hash]
	return data, kept, nil
}

func (s *memoryStore) BlobBytes(context.Context, job.UID) (total inventory.Bytes, err error) {
	for _, data := range s.blobs {
		total += inventory.Bytes(len(data))
	}
	return total, nil
}
