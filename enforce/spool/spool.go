// Package spool keeps a node's readings on its own disk until the controller has stored them.
package spool

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/link"
)

const (
	// maxPending is about three days of eight busy GPUs. Past it, new readings are dropped.
	maxPending = 1_500_000
	// compactAfter is how many stored readings the file may still hold.
	compactAfter = 2000
)

// Spool is a file of JSON lines: a header, then readings. One that was stored already may be sent
// again after a restart, and the controller knows it by its number. It is not safe for concurrent use.
type Spool struct {
	path string
	header
	pending []link.UsageSample
	stale   int
}

const format = 1

type header struct {
	Format int                `json:"format"`
	ID     link.SpoolID       `json:"spool"`
	Last   link.ReadingNumber `json:"last"`
}

// Open passes over a line that a crash cut short.
func Open(path string) (*Spool, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s := &Spool{path: path}
	first, rest, _ := bytes.Cut(text, []byte("\n"))
	if json.Unmarshal(first, &s.header) != nil || s.ID == "" {
		s.header, rest = header{Format: format, ID: link.SpoolID(rand.Text())}, nil
	}
	if s.Format > format {
		return nil, fmt.Errorf("%s was written by a newer Tessel; install that one", path)
	}
	for line := range bytes.Lines(rest) {
		var reading link.UsageSample
		if json.Unmarshal(line, &reading) == nil {
			s.pending, s.Last = append(s.pending, reading), max(s.Last, reading.Number)
		}
	}
	// The file is not synced, so its last numbers may be lost. The clock keeps them from being used again.
	s.Last = max(s.Last, link.ReadingNumber(time.Now().UnixMicro()))
	s.compact()
	return s, nil
}

func encode(readings []link.UsageSample) []byte {
	var text bytes.Buffer
	for i := range readings {
		_ = json.NewEncoder(&text).Encode(&readings[i]) // The meter lets no NaN through.
	}
	return text.Bytes()
}

// Add numbers readings and keeps them. With a full disk they are kept only in memory.
func (s *Spool) Add(readings []link.UsageSample) {
	if len(readings) == 0 || len(s.pending) >= maxPending {
		return
	}
	for i := range readings {
		s.Last++
		readings[i].Number = s.Last
	}
	s.pending = append(s.pending, readings...)
	if file, err := os.OpenFile(s.path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		_, _ = file.Write(append([]byte("\n"), encode(readings)...)) // The newline ends any line that was cut short.
		_ = file.Close()
	}
}

// Pending gives the oldest readings, up to a count, and whether that is all of them.
func (s *Spool) Pending(count int) (link.UsageSamples, bool) {
	return link.UsageSamples{Spool: s.ID, List: slices.Clone(s.pending[:min(count, len(s.pending))])}, count >= len(s.pending)
}

// Drop lets go of the readings up to a number.
func (s *Spool) Drop(upTo link.ReadingNumber) {
	for len(s.pending) > 0 && s.pending[0].Number <= upTo {
		s.pending, s.stale = s.pending[1:], s.stale+1
	}
	if s.stale > compactAfter && s.stale > len(s.pending) {
		s.compact()
	}
}

// compact leaves the old file if it cannot write a new one.
func (s *Spool) compact() {
	first, _ := json.Marshal(s.header)
	if os.WriteFile(s.path+".new", slices.Concat(first, []byte("\n"), encode(s.pending)), 0o600) != nil || os.Rename(s.path+".new", s.path) != nil {
		_ = os.Remove(s.path + ".new")
	}
	s.stale = 0
}
