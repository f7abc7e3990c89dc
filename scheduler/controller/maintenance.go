package controller

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const (
	// warmAfter leaves the disk to the nodes while they reconnect.
	warmAfter = 5 * time.Second
	warmEvery = time.Minute
)

// runMaintenance drops what is past its retention, and has past days summed before anyone asks. It takes
// no turn among the reports, so none waits for it.
func (c *Controller) runMaintenance(ctx context.Context) {
	for expire, warm := time.Tick(time.Hour), time.After(warmAfter); ; {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-expire:
			err = c.core.Store.Expire(ctx, time.Now().Add(-job.Retention))
		case <-warm:
			err = c.core.Ledger.Warm(ctx, time.Now())
			warm = time.After(warmEvery)
		}
		if err != nil && ctx.Err() == nil {
			c.core.Log.Warn("cannot tidy the store", zap.Error(err))
		}
	}
}
