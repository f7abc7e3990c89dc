package job_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func TestParseID(t *testing.T) {
	for text, want := range map[string]string{
		"12": "12", "12.host.example": "12", "12[3]": "12[3]", "12_0": "12[0]", "12[3].host": "12[3]",
		"": "", "0": "", "-1": "", "+1": "", "12]": "", "12[": "", "12[]": "12", "12_": "", "1 2": "", "99999999999999999999": "",
	} {
		if id, err := job.ParseID(text); (err != nil) != (want == "") || err == nil && id.String() != want {
			t.Errorf("%q: got %v, %v", text, id, err)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]string{
		"90s": "1m30s", "1h30m": "1h30m0s", "2d": "48h0m0s", "1.5d6H": "42h0m0s", "100:00:01": "100h0m1s", "1-02:03:04": "26h3m4s", "250ms": "250ms", "0": "0s",
		"90": "90s for seconds", "1:30": "1h30m or 1m30s", "-1h": "not a duration", "1:99:00": "not a duration", "": "not a duration",
		"1h30": "not a duration", "99999d": "too long", "9999999999999h": "too long",
	} {
		length, err := job.ParseDuration(text)
		if err == nil && length.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want %s", text, length, err, want)
		}
	}
}

func TestResolve(t *testing.T) {
	for files, want := range map[job.Files][2]job.Raw{
		{Folder: "/a%j"}: {"/a%j/tessel-7_2.out", "/a%j/tessel-7_2.out"},
		{Folder: "/", Stdout: "%x-%A-%a-%%j-%z", Stderr: "/e"}: {"/a_b-7-2-%j-%z", "/e"},
		{Folder: "/a", Stdout: "../logs/", Stderr: "logs/"}:    {"/a/../logs/tessel-7_2.out", "/a/logs/tessel-7_2.err"},
	} {
		if got := (&job.Job{ID: job.ID{Number: 7, Index: 2, Member: true}, Submission: job.Submission{Files: files, Request: job.Request{Name: "a/b"}}}).Output(); [2]job.Raw{got.Stdout, got.Stderr} != want {
			t.Errorf("%v: got %v", files, got)
		}
	}
}

func FuzzProgramSurvivesStorage(f *testing.F) {
	for _, seed := range []string{"", "plain", "\xff\"\\x41\n", "\u2028\ufffd"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		raw := job.Raw(strings.ReplaceAll(text, "\x00", ""))
		program := job.Program{Command: job.Command{Args: []job.Raw{"x", raw}, Umask: 0o27}, Env: []job.Raw{raw, "A=" + raw}, Script: []byte("#" + text)}
		blobs, packErr := program.Pack()
		got, err := blobs.Unpack()
		if diff := cmp.Diff(program, got); diff != "" || packErr != nil || err != nil {
			t.Error(diff, packErr, err)
		}
		if shown := job.Printable(text); job.Printable(shown) != shown || !json.Valid([]byte(`"`+strings.NewReplacer(`\`, "", `"`, "").Replace(shown)+`"`)) {
			t.Errorf("%q is shown as %q", text, shown)
		}
	})
}

func TestApply(t *testing.T) {
	event := func(kind job.EventKind, reason job.ReasonCode) *job.Event {
		return &job.Event{
			Notice: job.Notice{Kind: kind, At: time.Unix(1, 0)}, Submission: &job.Submission{}, Parts: []job.Part{{Node: "n"}},
			Reason: job.Reason{Code: reason}, Code: new(job.ExitCode(0)),
		}
	}
	for history, want := range map[string]job.State{
		"submitted held released assigned started ended:exit":         job.Succeeded,
		"submitted assigned stopping started":                         job.Stopping,
		"submitted assigned started stopping ended:timeout":           job.Failed,
		"submitted assigned requeued assigned started signalled":      job.Running,
		"submitted held ended:cancelled":                              job.Cancelled,
		"started":                                                     "",
		"submitted held assigned":                                     "",
		"submitted assigned assigned":                                 "",
		"submitted assigned started started":                          "",
		"submitted assigned started ended:exit ended:supervisor_lost": "",
	} {
		var j *job.Job
		var got job.State
		for step := range strings.FieldsSeq(history) {
			kind, reason, _ := strings.Cut(step, ":")
			before, _ := json.Marshal(j)
			next, err := job.Apply(j, event(job.EventKind(kind), job.ReasonCode(reason)))
			if after, _ := json.Marshal(j); string(before) != string(after) {
				t.Errorf("%s: %s changed the job that it was given", history, step)
			}
			j, got = next, ""
			if err == nil {
				got = j.State
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", history, got, want)
		}
	}
}
