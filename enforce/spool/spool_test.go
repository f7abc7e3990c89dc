package spool

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// readings alternates between a card's own reading and a job's.
func readings(count int) []link.UsageSample {
	list := make([]link.UsageSample, count)
	for i := range list {
		list[i] = link.UsageSample{GPU: "GPU-a", End: time.Date(2027, 1, 31, 12, 0, i, 0, time.UTC), Length: time.Second}
		if i%2 == 1 {
			list[i].Attempt, list[i].Busy, list[i].Sampled = job.AttemptID{Job: job.ID{Number: 7}, Number: 2}, 0.125, 0.25
			list[i].Measured = usage.Measured{
				SM: usage.Mean{Busy: time.Second / 2, Known: time.Second}, Peak: new(inventory.GiB), Energy: new(usage.Joules(0)), Estimated: true,
			}
		}
	}
	return list
}

func filled(t *testing.T, count int) (*Spool, link.UsageSamples) {
	t.Helper()
	s := must(Open(filepath.Join(t.TempDir(), "spool")))
	s.Add(readings(count))
	pending, _ := s.Pending(count)
	if len(pending.List) != count {
		t.Fatalf("it holds %d of %d", len(pending.List), count)
	}
	return s, pending
}

func (s *Spool) all() link.UsageSamples {
	pending, _ := s.Pending(maxPending)
	return pending
}

func (s *Spool) holds(t *testing.T, id link.SpoolID, want []link.UsageSample) {
	t.Helper()
	if diff := cmp.Diff(link.UsageSamples{Spool: id, List: want}, s.all()); diff != "" {
		t.Error(diff)
	}
}

func (s *Spool) reopenWith(t *testing.T, text []byte) *Spool {
	t.Helper()
	if err := os.WriteFile(s.path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return must(Open(s.path))
}

func TestReadingsOutlastAReopenUnderTheSameNumbers(t *testing.T) {
	s, want := filled(t, 4)
	for range 2 { // The first rewrites the file.
		s = must(Open(s.path))
		s.holds(t, want.Spool, want.List)
	}
	s.Add(readings(2))
	list := must(Open(s.path)).all().List
	for i := 1; i < 6; i++ {
		if list[i].Number <= list[i-1].Number {
			t.Errorf("%d follows %d", list[i].Number, list[i-1].Number)
		}
	}
}

func TestTornLastRecordCostsOnlyItself(t *testing.T) {
	s, want := filled(t, 2)
	text := must(os.ReadFile(s.path))
	last := bytes.LastIndexByte(text[:len(text)-1], '\n') + 1
	for _, cut := range []int{last, last + 1, (last + len(text)) / 2, len(text) - 2} {
		s = s.reopenWith(t, text[:cut])
		s.holds(t, want.Spool, want.List[:1])
		s.Add(readings(1))
		// The controller may have the torn one, and would pass over another with its number.
		if list := must(Open(s.path)).all().List; len(list) != 2 || list[1].Number <= want.List[1].Number {
			t.Errorf("cut at %d: %+v", cut, list)
		}
	}
}

func TestShortWriteDoesNotSpoilTheNextOne(t *testing.T) {
	s, _ := filled(t, 2)
	if err := os.Truncate(s.path, must(os.Stat(s.path)).Size()-10); err != nil {
		t.Fatal(err)
	}
	s.Add(readings(1))
	must(Open(s.path)).holds(t, s.ID, slices.Delete(s.all().List, 1, 2))
}

func TestNumbersRiseAfterTheClockStepsBack(t *testing.T) {
	s, _ := filled(t, 0)
	ahead := link.ReadingNumber(time.Now().Add(time.Hour).UnixMicro())
	s = s.reopenWith(t, fmt.Appendf(nil, `{"spool":"a","last":%d}`, ahead))
	s.Add(readings(1))
	if s.all().List[0].Number <= ahead {
		t.Errorf("%+v is not past %d", s.all(), ahead)
	}
}

func TestSpoolWithNoHeaderBeginsUnderANewName(t *testing.T) {
	s, before := filled(t, 2)
	if after := s.reopenWith(t, must(os.ReadFile(s.path))[5:]).all(); after.Spool == "" || after.Spool == before.Spool || len(after.List) > 0 {
		t.Errorf("%+v", after)
	}
}

func TestAcknowledgedReadingsAreDropped(t *testing.T) {
	s, want := filled(t, 5)
	if oldest, all := s.Pending(3); all || !cmp.Equal(oldest.List, want.List[:3]) {
		t.Errorf("the oldest are %+v, and all is %v", oldest, all)
	}
	for _, upTo := range []int{1, 1, 0} { // An acknowledgement can come twice, or late.
		s.Drop(want.List[upTo].Number)
		s.holds(t, want.Spool, want.List[2:])
	}
	if _, all := s.Pending(3); !all {
		t.Error("three are left, and three are not all")
	}
}

func TestAcknowledgedReadingsLeaveTheDiskInTheEnd(t *testing.T) {
	s, want := filled(t, compactAfter+3)
	s.Drop(want.List[compactAfter].Number)
	must(Open(s.path)).holds(t, want.Spool, want.List[compactAfter+1:])
}

func TestReadingsAreKeptInMemoryWithNoDisk(t *testing.T) {
	s := must(Open(filepath.Join(t.TempDir(), "gone", "spool")))
	s.Add(readings(2))
	if len(s.all().List) != 2 {
		t.Errorf("%+v", s.all())
	}
}

func TestSpoolOfANewerVersionIsRefusedAndKept(t *testing.T) {
	const text = `{"format":2,"spool":"later","last":0}` + "\n"
	path := filepath.Join(t.TempDir(), "readings")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Open(path)
	if kept, _ := os.ReadFile(path); err == nil || string(kept) != text {
		t.Errorf("it gave %v, and left %q", err, kept)
	}
}
