package jobs

import (
	"context"
	"slices"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// requeueFrames takes --frames, and ids that begin inside a chunk, such as 12_103. It reports false if there are neither.
func (e *editor) requeueFrames(ctx context.Context, action job.Action, args []string, frames []job.Range) (byFrame bool, err error) {
	if frames != nil && len(args) != 1 {
		return true, cli.Usagef("--frames works on one array; give its id, as in `tessel requeue 12 --frames 103`")
	}
	if len(args) != 1 {
		return false, nil
	}
	id, named := job.ParseFrames(args[0])
	if frames == nil && named == nil || id == (job.ID{}) {
		return false, nil
	}
	array, err := e.Client().Job(ctx, id)
	switch {
	case err != nil:
		return true, err
	case frames != nil && named != nil:
		return true, cli.Usagef("with --frames, give the array's own id, which is %s", id)
	case frames == nil && !slices.ContainsFunc(named, func(r job.Range) bool { return array.CheckNotInsideChunk(r.First) != nil }):
		if all := &array.Request.Array; all.Chunked() {
			cli.Say("Note: %s names whole chunks. For only those frames, use `tessel requeue %s --frames %s`.", args[0], id, (&job.Array{Ranges: named}).Text())
		}
		return false, nil
	}
	e.edit.Frames = append(frames, named...)
	if e.selector.IDs, err = array.MembersWith(e.edit.Frames); err != nil {
		return true, cli.UsageError{Cause: err}
	}
	e.gatherChanges(true)
	return true, e.act(ctx, action)
}
