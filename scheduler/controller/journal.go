package controller

import (
	"strconv"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// logEvents lets an operator follow a job or a node through the journal. It logs only what everyone may read.
func logEvents(log *zap.Logger, batch *Batch) {
	for _, event := range batch.Events {
		fields := make([]zap.Field, 0, 8)
		add := func(key, value string) {
			if value != "" {
				fields = append(fields, zap.String(key, value))
			}
		}
		// The batch has each job as all of its events left it, which is how most of them found it too.
		if i, found := job.Find(batch.Jobs, event.Job); found {
			j := batch.Jobs[i]
			add("job", j.ID.String())
			if last := j.Last(); last != nil {
				add("attempt", strconv.Itoa(int(last.Number)))
			}
			if event.Kind == job.EventEnded {
				add("state", string(j.State))
			}
			if event.Submission != nil || event.Request != nil {
				add("request", j.Upcoming().Flags())
			}
		}
		add("node", string(event.Node))
		add("by", event.By.Name)
		add("reason", string(event.Reason.Code))
		add("text", event.Text)
		log.Info(string(event.Kind), fields...)
	}
}
