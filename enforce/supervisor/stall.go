package supervisor

import (
	"time"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// stallWatch sees whether a job's output grows. It looks at where the job's processes have come to in the files that they
// print to, so it opens none of those, and a script that redirects its output does not seem to hang.
type stallWatch struct {
	positions map[process.FileID]int64
	grewAt    time.Time
}

// stallTicks is nil for a job that is not watched. Only its first node is, since the others often print nothing.
func (s *supervisor) stallTicks() <-chan time.Time {
	if s.spec.Request.Stall == 0 || s.spec.Rank != 0 {
		return nil
	}
	s.stall.grewAt = time.Now()
	return time.Tick(min(s.spec.Request.Stall/8, 10*time.Second))
}

// NeedsLinkNews holds for a job that is watched for a stall, and whose other nodes' output comes by way of the controller.
// Such a job is not to blame for its silence while its node is cut off.
func (s *Spec) NeedsLinkNews() bool { return s.Request.Stall > 0 && s.MultiNode() }

func (s *supervisor) checkForStall() {
	positions := map[process.FileID]int64{}
	for _, pid := range s.members() {
		for file, position := range process.OutputPositions(pid) {
			positions[file] = max(positions[file], position)
		}
	}
	for file, position := range positions {
		if position != s.stall.positions[file] {
			s.stall.grewAt = time.Now()
		}
	}
	s.stall.positions = positions
	if s.spec.NeedsLinkNews() && s.cutOff.Load() {
		s.stall.grewAt = time.Now()
	}
	if patience := s.spec.Request.Stall; time.Since(s.stall.grewAt) >= patience && s.state.Stopping.Code == "" && s.status == nil {
		s.stop(job.Reason{Code: job.ReasonStalled, Text: "its output had not grown for " + job.FormatDuration(patience)}, s.spec.Request.Grace)
	}
}
