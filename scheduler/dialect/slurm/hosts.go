package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

var (
	hostItem  = script.Regexp(`(?:[^, \[]|\[[^\]]*\])+`)
	hostRange = script.Regexp(`\[([^\]]*)\]`)
)

// HostList expands a list such as a,gpu[01-04,07].
func HostList(text string) ([]inventory.NodeName, error) {
	const most = 1000
	if strings.ContainsAny(hostRange().ReplaceAllString(text, ""), "[]") {
		return nil, errors.New("a bracket is not closed; write the nodes like gpu[01-04,07]")
	}
	var names []string
	for queue := hostItem().FindAllString(script.PlainDashes(text), -1); len(queue) > 0; queue = queue[1:] {
		span := hostRange().FindStringSubmatchIndex(queue[0])
		if span == nil {
			names = append(names, queue[0])
			continue
		}
		for item := range strings.SplitSeq(queue[0][span[2]:span[3]], ",") {
			from, to, _ := strings.Cut(item, "-")
			first, err := script.ParseCount(from)
			last, lastErr := script.ParseCount(cmp.Or(to, from))
			err = cmp.Or(err, lastErr)
			if err == nil && (last < first || len(names)+len(queue)+last-first > most) {
				err = errors.New("a range of nodes must rise, and a list may name at most 1000")
			}
			if err != nil {
				return nil, err
			}
			for number := first; number <= last; number++ {
				queue = append(queue, fmt.Sprintf("%s%0*d%s", queue[0][:span[0]], len(from), number, queue[0][span[1]:]))
			}
		}
	}
	return script.ParseNodeNames(names)
}
