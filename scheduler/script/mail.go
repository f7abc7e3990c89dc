package script

import (
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Notify has the job's owner told of a moment.
func (r *Reader) Notify(moments ...job.Moment) {
	for _, moment := range moments {
		if !slices.Contains(r.Request.Notify, moment) {
			r.Request.Notify = append(r.Request.Notify, moment)
		}
	}
}

// SetMailTo takes the first of some addresses.
func (r *Reader) SetMailTo(list string) error {
	first, rest, _ := strings.Cut(list, ",")
	if r.Request.MailTo = job.Printable(strings.TrimSpace(first)); rest != "" {
		r.Warn(rest, "mail goes to one address")
	}
	return nil
}

// SetMailLetters reads the value of -m in PBS and Grid Engine.
func (r *Reader) SetMailLetters(letters string) error {
	r.Request.Notify = nil
	for _, letter := range letters {
		if moment := map[rune]job.Moment{'b': job.AtStart, 'e': job.AtEnd, 'a': job.AtFailure, 'f': job.AtFailure}[letter]; moment != "" {
			r.Notify(moment)
		}
	}
	return nil
}

// SetMailTypes reads the value of Slurm's --mail-type.
func (r *Reader) SetMailTypes(list string) error {
	r.Request.Notify = nil
	for word := range strings.SplitSeq(strings.ToLower(list), ",") {
		switch word = strings.TrimSpace(word); word {
		case "none":
		case "all":
			r.Notify(job.AtStart, job.AtEnd, job.AtFailure)
		case "time_limit", "invalid_depend":
			r.Notify(job.AtFailure)
		default:
			if moment, err := job.ParseMoment(word); err == nil {
				r.Notify(moment)
			} else {
				r.Warn("--mail-type="+strings.ToUpper(word), "Tessel tells of a start, an end and a failure, and once for an array")
			}
		}
	}
	return nil
}
