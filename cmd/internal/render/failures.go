package render

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Failures are the failed members of an array, by cause.
type Failures struct {
	causes  []cause
	members map[cause][]failedMember
	// examples has the first member's own words for each.
	examples map[cause]string
}

type failedMember struct {
	id     job.ID
	values string
}

// cause is why a member failed, less the numbers in paths, which are mostly its index.
type cause string

var pathsInText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\S*/\S*`) })

func causeOf(why string) cause {
	return cause(pathsInText().ReplaceAllStringFunc(why, func(path string) string {
		return strings.Join(strings.FieldsFunc(path, unicode.IsDigit), "#")
	}))
}

// Add takes a member that has failed.
func (f *Failures) Add(member *job.Line) {
	if f.members == nil {
		f.members, f.examples = map[cause][]failedMember{}, map[cause]string{}
	}
	why := causeOf(member.Why)
	if f.members[why] == nil {
		f.causes, f.examples[why] = append(f.causes, why), member.Why
	}
	f.members[why] = append(f.members[why], failedMember{member.ID, member.Parameters})
}

func (f *Failures) sortCauses() {
	slices.SortStableFunc(f.causes, func(a, b cause) int { return cmp.Compare(len(f.members[b]), len(f.members[a])) })
}

// Typical gives the first member with the commonest cause.
func (f *Failures) Typical() (job.ID, bool) {
	if len(f.causes) == 0 {
		return job.ID{}, false
	}
	f.sortCauses()
	return f.members[f.causes[0]][0].id, true
}

// failures prints the commonest causes, and the commands that come next.
func (s *Screen) failures(array *job.View, f *Failures) {
	const shown = 5
	if len(f.causes) == 0 {
		return
	}
	f.sortCauses()
	label := "Failed"
	for _, why := range f.causes[:min(len(f.causes), shown)] {
		members := f.members[why]
		s.field(label, job.List(list(members, func(m failedMember) string { return m.id.Word() }))+": "+job.Printable(f.examples[why]))
		for _, m := range members[:min(len(members), shown)] {
			if m.values != "" {
				s.field("", s.paint(faint, fmt.Sprintf("%s has %.200s", m.id.Word(), m.values)))
			}
		}
		label = ""
	}
	if len(f.causes) > shown {
		s.field("", "and "+job.Count(len(f.causes)-shown, "other cause"))
	}
	s.field("", s.paint(faint, fmt.Sprintf("List them: tessel queue %s --members --state failed", array.ID)))
	requeue := "tessel requeue --failed "
	if array.Request.NoRerun {
		requeue += "--no-rerun=false "
	}
	s.field("", s.paint(faint, fmt.Sprint("Run them again: ", requeue, array.ID)))
}
