package slurmout

import (
	"io"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/cmd/internal/render/fields"
)

// Any format of squeue or sacct is refused, or gives a heading of a bounded size.
func FuzzFormats(f *testing.F) {
	for _, format := range []string{"%.18i %9P|%%%j", "JobID:.10|,Name", "JobID%-20,State%5", "%all", "-t,+i"} {
		f.Add(format)
	}
	const widestLine = 1 << 20
	queue, account := QueueFields(), AccountFields()
	f.Fuzz(func(t *testing.T, format string) {
		_, _ = queue.ParseOrder(format)
		for _, parse := range []func(string) (fields.Layout[*Job], error){queue.ParseLetters, queue.ParseNames, account.ParseGrid} {
			layout, err := parse(format)
			if err != nil {
				continue
			}
			if line := layout.AppendLine(nil, layout.Titles(), ""); len(line) > widestLine*(len(format)+1) || !strings.HasSuffix(string(line), "\n") {
				t.Errorf("%q gives a heading of %d bytes", format, len(line))
			}
			if err := layout.PrintGrid(io.Discard, fields.Grid{}, nil); err != nil {
				t.Error(err)
			}
		}
	})
}
