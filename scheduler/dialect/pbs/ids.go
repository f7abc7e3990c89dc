package pbs

import (
	"fmt"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// ParseIDs reads the operands of qstat and its kin, among them members such as 12[1-5].
func ParseIDs(operands []string) (ids []job.ID, err error) {
	const most = 10_000
	for _, operand := range operands {
		text, _, _ := strings.Cut(operand, "@")
		number, rest, _ := strings.Cut(text, "[")
		indices, _, _ := strings.Cut(rest, "]")
		members, rangeErr := job.ParseArray(indices)
		if rangeErr == nil && members.Count() > 1 && members.Count() <= most {
			text = number
		}
		id, err := job.ParseID(text)
		if err != nil {
			return nil, fmt.Errorf("illegally formed job identifier: %s", operand)
		}
		if text != number || rangeErr != nil {
			ids = append(ids, id)
			continue
		}
		for i := range job.Ordinal(members.Count()) {
			ids = append(ids, job.ID{Number: id.Number, Index: members.At(i).First, Member: true})
		}
	}
	return ids, nil
}
