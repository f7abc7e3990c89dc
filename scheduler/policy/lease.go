package policy

import (
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Lease is the length of one.
type Lease time.Duration

// minLease outlasts three of the reports by which a node has it renewed.
const minLease = 10 * time.Second

// UnmarshalTOML refuses a lease that would lapse on a healthy node.
func (l *Lease) UnmarshalTOML(value any) error {
	if err := (*Duration)(l).UnmarshalTOML(value); err != nil {
		return err
	}
	if time.Duration(*l) < minLease {
		return fmt.Errorf("it must be at least %s, or jobs would be stopped on healthy nodes", job.FormatDuration(minLease))
	}
	return nil
}
