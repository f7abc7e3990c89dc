package dialect_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

var now = time.Date(2027, time.January, 31, 14, 30, 0, 0, time.UTC)

// header makes a script of directives that have " ; " between them. The first is on line 2.
func header(prefix, directives string) []byte {
	return []byte("#!/bin/sh\n" + prefix + " " + strings.ReplaceAll(directives, " ; ", "\n"+prefix+" ") + "\ntrue\n")
}

func mustRead(t *testing.T, text []byte) *script.Directives {
	t.Helper()
	parsed, err := script.Read(text, dialect.All(), now)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return parsed
}

type summary []string

func add[T comparable](s *summary, name string, value T) {
	if value != *new(T) {
		*s = append(*s, fmt.Sprint(name, "=", value))
	}
}

func list[T any](values []T) string { return strings.Trim(fmt.Sprint(values), "[]") }

// describe gives all that a request asks for, so that a table also proves what is left unset.
func describe(r *job.Request) string {
	var s summary
	add(&s, "name", r.Name)
	add(&s, "queue", r.Queue)
	add(&s, "account", r.Account)
	add(&s, "qos", r.QOS)
	if r.Nodes > 1 {
		add(&s, "nodes", r.Nodes)
	}
	add(&s, "packs", r.Origin.Packs)
	add(&s, "gpus", r.GPUs)
	add(&s, "shards", r.Shards)
	add(&s, "mig", r.MIG)
	add(&s, "gpumem", r.GPUMemory)
	add(&s, "model", list(r.Models))
	add(&s, "features", list(r.Origin.Features))
	add(&s, "cpus", r.CPUs)
	add(&s, "mem", r.Memory)
	var sizes []string
	for _, size := range r.Sizes {
		sizes = append(sizes, strings.ReplaceAll(size.Describe(), " ", ""))
	}
	add(&s, "sizes", strings.Join(sizes, ","))
	add(&s, "licenses", r.LicenseList())
	add(&s, "time", r.Time)
	add(&s, "array", r.Array.Text())
	add(&s, "chunk", r.Array.Chunk)
	add(&s, "on", list(r.On))
	add(&s, "not", list(r.NotOn))
	add(&s, "exclusive", r.Exclusive)
	add(&s, "no-rerun", r.NoRerun)
	add(&s, "notify", strings.Join(job.Texts[string](r.Notify), ","))
	add(&s, "mail-to", r.MailTo)
	for _, d := range r.After {
		add(&s, d.On.Flag(), d.Job)
	}
	for _, d := range r.Origin.AfterNames {
		add(&s, d.On.Flag(), "'"+d.Name+"'")
	}
	add(&s, "signal", r.Warning.Signal)
	add(&s, "before", r.Warning.Before)
	if !r.Begin.IsZero() {
		add(&s, "begin", r.Begin.Format("2006-01-02T15:04"))
	}
	return strings.Join(s, " ")
}

func checkRequests(t *testing.T, prefix string, table map[string]string) {
	t.Helper()
	for directives, want := range table {
		if parsed, err := script.Read(header(prefix, directives), dialect.All(), now); err != nil {
			t.Errorf("%s: %v", directives, err)
		} else if got := describe(&parsed.Request); got != want {
			t.Errorf("%s:\n got %s\nwant %s", directives, got, want)
		}
	}
}

// checkRefusals takes headers that are at fault in their last directive, with words of the message for each.
func checkRefusals(t *testing.T, prefix string, table map[string]string) {
	t.Helper()
	for directives, want := range table {
		// A good line on each side proves that the right one is named.
		filler := map[string]string{"#SBATCH": "--mail-type=END", "#PBS": "-m n", "#BSUB": "-B", "#$": "-m n"}[prefix]
		parsed, err := script.Read(header(prefix, filler+" ; "+directives+" ; "+filler), dialect.All(), now)
		if err == nil {
			err = parsed.CheckMet()
		}
		located, ok := errors.AsType[*script.Error](err)
		if line := 3 + strings.Count(directives, " ; "); !ok || located.Line != line || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want line %d and %q", directives, err, line, want)
		}
	}
}

func checkIgnored(t *testing.T, text []byte, want ...string) {
	t.Helper()
	var got []string
	for _, note := range mustRead(t, text).Ignored {
		got = append(got, fmt.Sprint(note.Line, " ", note.Text))
	}
	if !slices.Equal(got, want) {
		t.Errorf("ignored:\n got %q\nwant %q", got, want)
	}
}

func streams(r *script.Directives) string {
	return strings.TrimSpace(string(r.Files.Stdout + " " + r.Files.Stderr))
}

func checkOutput(t *testing.T, prefix string, table map[string]string) {
	t.Helper()
	for directives, want := range table {
		if got := streams(mustRead(t, header(prefix, directives))); got != want {
			t.Errorf("%s: got %s, want %s", directives, got, want)
		}
	}
}

type sample struct {
	ID, Script string
	Dialect    job.Dialect
	Want       map[string]json.RawMessage
}

func samples(t testing.TB) (all []sample) {
	t.Helper()
	data, err := os.ReadFile("testdata/cases.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		var next sample
		if err := json.Unmarshal([]byte(line), &next); err != nil {
			t.Fatal(err)
		}
		all = append(all, next)
	}
	return all
}

func TestSamples(t *testing.T) {
	for _, s := range samples(t) {
		r := mustRead(t, job.UnixText([]byte(s.Script))).Request
		got := map[string]string{
			"name": r.Name, "queue": string(r.Queue), "nodes": fmt.Sprint(r.Nodes), "gpus_per_node": r.GPUs.String(), "gpu_model": strings.Join(r.Models, ","),
			"mig_profile": string(r.MIG), "shards": fmt.Sprint(r.Shards), "cpus_per_node": r.CPUs.String(), "mem_bytes_per_node": fmt.Sprint(int64(r.Memory)),
			"walltime_s": fmt.Sprint(int64(r.Time / time.Second)), "array_count": fmt.Sprint(r.Array.Count()), "array_limit": fmt.Sprint(r.Array.Throttle),
		}
		for key, want := range s.Want {
			if got[key] != strings.Trim(string(want), `"`) {
				t.Errorf("%s: %s is %q, want %s", s.ID, key, got[key], want)
			}
		}
		if err := r.Check(); err != nil || r.Origin.Dialects[0] != s.Dialect {
			t.Errorf("%s: read as %s: %v", s.ID, r.Origin.Dialects, err)
		}
	}
}

func TestEachDialectThatAJobMayNameIsRegistered(t *testing.T) {
	var registered []job.Dialect
	for _, one := range dialect.All() {
		registered = append(registered, one.Name)
	}
	if !slices.Equal(registered, job.Dialects()) {
		t.Errorf("dialect.All has %v, but job.Dialects has %v", registered, job.Dialects())
	}
}
