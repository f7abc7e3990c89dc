package job_test

import (
	"bytes"
	"compress/gzip"
	"reflect"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func TestSweepSurvivesPackingAndCountsFromOne(t *testing.T) {
	sweep := job.Sweep{{Name: "line", Values: []string{"a 2", "caf\xe9"}}, {Name: "model.lr", Values: []string{"1", "2", "3"}}}
	packed, err := sweep.Pack()
	if err != nil {
		t.Fatal(err)
	}
	if unpacked, err := job.UnpackSweep(packed); err != nil || !reflect.DeepEqual(unpacked, sweep) {
		t.Errorf("got %q, %v", unpacked, err)
	}
	if got := sweep.At(2).String() + "|" + sweep.At(4).String(); got != `a 2 model.lr=2|caf\xe9 model.lr=1` {
		t.Errorf("got %s", got)
	}
}

func FuzzUnpackSweep(f *testing.F) {
	for _, text := range []string{"a 1\nx\n", "a 2\nx\n", "a 1\nx", "a -1\n", "", "a 1\nx\na 1\ny\n"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write([]byte(text))
		_ = writer.Close()
		if sweep, err := job.UnpackSweep(packed.Bytes()); err == nil && len(sweep.At(job.Index(sweep.Count()))) != len(sweep) {
			t.Errorf("the last member of %q lacks a value", text)
		}
	})
}

func TestPlaceholders(t *testing.T) {
	values := job.Placeholders{"index": "7", "lr": "{index}", "x": "-1"}
	for text, want := range map[string]string{
		"{index:04}{index}": "00077", "{lr}": "{index}", "${index} {print $1} {{index}} {other}": "${index} {print $1} {7} {other}", "{x:04}": "-1", "{index:4}": "{index:4}",
	} {
		if got := values.Expand(text); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
