package job_test

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// readsBack checks that a value which was accepted is the same after it is printed and read again.
func readsBack[T any](t *testing.T, text string, parse func(string) (T, error), format func(T) string) {
	t.Helper()
	value, err := parse(text)
	if err != nil {
		return
	}
	if again, err := parse(format(value)); err != nil || !reflect.DeepEqual(again, value) {
		t.Errorf("%q is %#v, which prints as %q, and that is %#v: %v", text, value, format(value), again, err)
	}
}

func printed[T any](value T) string { return fmt.Sprint(value) }

func FuzzValuesReadBack(f *testing.F) {
	for _, text := range []string{"12[3]", "12_3-9", "1,240,120,2-119:2%4", "nuke:2", "USR1@90s", "1-02:03:04", "tomorrow 8:00", "last-month", "12.3"} {
		f.Add(text)
	}
	now := time.Date(2027, 3, 14, 1, 30, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		readsBack(t, text, job.ParseID, printed)
		readsBack(t, text, job.ParseLicense, printed)
		readsBack(t, text, job.ParseSignal, printed)
		readsBack(t, text, job.ParseOrderedArray, func(a job.Array) string { return a.Text() })
		// These have no printed form, and must only not panic.
		_, _ = job.ParseSpan(text)
		_, _ = job.ParseFrames(text)
		_, _ = job.ParseStepRef(text)
		_, _ = job.ParseTime(text, now)
		_, _ = job.ParsePast(text, now, true)
		if length, err := job.ParseDuration(text); err == nil && length < 0 {
			t.Errorf("%q is %s", text, length)
		}
	})
}
