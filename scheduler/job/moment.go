package job

import (
	"fmt"
	"strings"
)

// Moment is a point in a job's life that its owner can ask to be told of. An array has each only once.
type Moment string

// The moments.
const (
	AtStart Moment = "start"
	AtEnd   Moment = "end"
	// AtFailure is an end in failure, or in a cancel because of a dependency.
	AtFailure Moment = "fail"
)

// ParseMoment also takes Slurm's word for a start.
func ParseMoment(text string) (Moment, error) {
	moment := Moment(strings.Replace(strings.ToLower(text), "begin", string(AtStart), 1))
	if !moment.valid() {
		return "", fmt.Errorf("%.40q is not an event that --notify knows; use start, end or fail", text)
	}
	return moment, nil
}

func (m Moment) valid() bool { return m == AtStart || m == AtEnd || m == AtFailure }
