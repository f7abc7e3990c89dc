package simulation

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// spool is package spool with its file in memory. Like that, it offers stored readings again after a restart.
type spool struct {
	id   link.SpoolID
	host *host
	last link.ReadingNumber
	// waiting are those that the shim has yet to see confirmed, and unwritten those that a full disk refused.
	waiting, file, unwritten []link.UsageSample
}

func (s *spool) pending() int { return len(s.waiting) }

func (s *spool) Add(readings []link.UsageSample) {
	for _, reading := range readings {
		s.last++
		reading.Number = s.last
		s.waiting = append(s.waiting, reading)
		if s.host.diskFull() {
			s.unwritten = append(s.unwritten, reading)
		} else {
			s.file = append(s.file, reading)
		}
	}
}

// Pending gives far fewer than a shim asks for, so that one falls behind within a short outage.
func (s *spool) Pending(count int) (link.UsageSamples, bool) {
	count = min(count, 16)
	return link.UsageSamples{Spool: s.id, List: slices.Clone(s.waiting[:min(count, len(s.waiting))])}, count >= len(s.waiting)
}

func (s *spool) Drop(upTo link.ReadingNumber) {
	s.waiting = slices.DeleteFunc(s.waiting, func(r link.UsageSample) bool { return r.Number <= upTo })
	if len(s.waiting) == 0 && len(s.file) > 20 {
		s.file, s.unwritten = nil, nil
	}
}

func (s *spool) reopen() {
	s.lose(s.unwritten)
	s.waiting, s.unwritten = slices.Clone(s.file), nil
}

func (s *spool) loseTail() {
	kept := s.host.w.random.IntN(len(s.file) + 1)
	s.lose(s.file[kept:])
	s.file = s.file[:kept]
	s.reopen()
}

func (s *spool) lose(readings []link.UsageSample) {
	for i := range readings {
		s.host.w.mayBeLost[attemptOnGPUOf(&readings[i])] += readings[i].SM.Known
	}
}
