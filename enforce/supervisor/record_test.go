package supervisor

import (
	"os"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func TestStateWithLongReasonsFitsItsPage(t *testing.T) {
	record := Record(t.TempDir())
	for _, letter := range []string{"x", "<", "é"} {
		for length := 3000; length < 9000; length += 425 {
			reason := job.Reason{Code: job.ReasonCancelled, Text: "first " + strings.Repeat(letter, length) + " last"}
			var state State
			state.Stopping, state.Exit = reason, &job.Exit{Reason: reason}
			if err := record.WriteState(state); err != nil {
				t.Fatal(err)
			}
			read, err := record.State()
			if err != nil || !strings.HasPrefix(read.Exit.Reason.Text, "first") || !strings.HasSuffix(read.Stopping.Text, "last") {
				t.Fatalf("%d of %s: %+v, %v", length, letter, read, err)
			}
			if text, _ := os.ReadFile(record.file("state")); len(text) != stateBytes {
				t.Fatalf("%d of %s take %d bytes", length, letter, len(text))
			}
		}
	}
}
