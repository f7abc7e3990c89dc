package render

import (
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

func TestReportAddsUpItsRows(t *testing.T) {
	rows := []usage.Row{
		{Keys: []string{"vision"}, Amounts: usage.Amounts{Whole: 7200}, Cost: new(5.0)},
		{Keys: []string{"speech"}, Amounts: usage.Amounts{Whole: 90}, Cost: new(0.25)},
	}
	shows := func(parts ...string) {
		t.Helper()
		var out strings.Builder
		if err := (&Screen{Out: &out}).Report(&usage.Query{By: []usage.Dimension{usage.ByUser}}, &usage.Report{Rows: rows}); err != nil {
			t.Fatal(err)
		}
		for _, part := range parts {
			if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), part) {
				t.Errorf("no %q in\n%s", part, &out)
			}
		}
	}
	shows("speech 1m30s 1%", "(all) 2.0h 100% - 0h - 5.25")
	rows[1].Cost = nil
	shows("(all) 2.0h 100% - 0h - - ")
}

func TestColumnsOfHardwareAddUpToAHundred(t *testing.T) {
	var out strings.Builder
	rows := []usage.Row{
		{Keys: []string{"T4"}, Amounts: usage.Amounts{Shard: 26 * 3600, Spare: 9 * 3600, Idle: 65 * 3600}},
		{Keys: []string{"H100"}, Amounts: usage.Amounts{Whole: 3600, Idle: 3600, Down: 3600}},
	}
	if err := (&Screen{Out: &out}).Report(&usage.Query{By: []usage.Dimension{usage.ByModel}}, &usage.Report{Rows: rows}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"MODEL ALLOCATED OCCUPIED IDLE DOWN", "T4 26.0h (26%) 35% 65% 0%", "H100 1.0h (33%) 34% 33% 33%"} {
		if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
}
