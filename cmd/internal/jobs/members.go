package jobs

import (
	"fmt"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func whyNoSuccess(j *job.View) string {
	text := fmt.Sprintf("job %s did not succeed: %s", j.ID, j.Reason.Text)
	if j.Members != nil && j.Members.Failed > 0 {
		text += fmt.Sprintf("; `tessel show %s` says which, and why", j.ID)
	}
	return text
}
