package jobs

import (
	"context"
	"fmt"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// failuresOf gathers an array's failed members. For any other job it gives none.
func failuresOf(ctx context.Context, a *cli.App, j *job.View) (*render.Failures, error) {
	failures := &render.Failures{}
	if j.Members == nil || j.Members.Failed == 0 {
		return failures, nil
	}
	return failures, a.Client().Lines(ctx, &job.Selector{IDs: []job.ID{j.ID}, Members: true, States: []job.State{job.Failed}}, failures.Add)
}

func whyNoSuccess(j *job.View) string {
	text := fmt.Sprintf("job %s did not succeed: %s", j.ID, j.Reason.Text)
	if j.Members != nil && j.Members.Failed > 0 {
		text += fmt.Sprintf("; `tessel show %s` says which, and why", j.ID)
	}
	return text
}
