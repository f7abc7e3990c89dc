package render

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Event prints one line. Its columns are fixed, since more lines may follow at any time.
func (s *Screen) Event(event job.Notice) error {
	kind := map[job.EventKind]tone{
		job.EventStarted: busy, job.EventEnded: heading, job.EventHeld: waiting, job.EventStopping: waiting,
		job.EventRequeued: waiting, job.EventNodeUp: good, job.EventNodeSilent: bad, job.EventNodeChanged: waiting,
		job.EventDrained: waiting, job.EventResumed: good, job.EventPreempting: waiting, job.EventIdle: bad, job.EventNodeAvoided: bad,
		job.EventGPUError: bad, job.EventNoted: waiting, job.EventBudget: waiting,
		job.EventGPUDown: bad, job.EventGPUUp: good, job.EventNodeDown: bad,
	}[event.Kind]
	line := strings.TrimRight(fmt.Sprintf("%s  %-13s  %s  %s", s.paint(faint, event.At.Local().Format(time.DateTime)),
		event.Subject(), s.paint(kind, fmt.Sprintf("%-12s", event.Kind)), job.Printable(event.Details())), " ")
	if s.Width > 0 {
		line = ansi.Truncate(line, s.Width, "…")
	}
	_, err := fmt.Fprintln(s.Out, line)
	return err
}
