package render

import (
	"fmt"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Explanation prints the planner's answer about a subject, such as "Job 12".
func (s *Screen) Explanation(subject string, proposed bool, e *job.Explanation) {
	waits, starts := " waits", " is about to start on "
	if proposed {
		waits, starts = " would wait", " would start now on "
	}
	switch {
	case e.StartsNow:
		s.Paragraph("", subject+s.paint(good, starts+job.Places(e.Parts))+".")
		for _, detail := range e.Details {
			s.Paragraph("  ", job.Printable(detail))
		}
		return
	case e.State == job.Held:
		s.Paragraph("", fmt.Sprintf("%s is %s. `tessel release` lets it run.", subject, e.Reason.Text))
		return
	case e.State.Placed():
		s.Paragraph("", fmt.Sprintf("%s is not waiting: it is %s on %s.", subject, e.State, job.Places(e.Parts)))
		return
	case e.State.Ended() && proposed:
		s.Paragraph("", fmt.Sprintf("%s would be cancelled at once: it %s.", subject, e.Reason.Text))
		return
	case e.State.Ended():
		s.Paragraph("", fmt.Sprintf("%s is not waiting: it has ended (%s; %s).", subject, e.State, e.Reason.Text))
		return
	}
	s.Paragraph("", s.paint(heading, subject+waits+":")+" it "+e.Reason.Text+".")
	for _, detail := range e.Details {
		s.Paragraph("  ", job.Printable(detail))
	}
	switch label := s.paint(heading, "Expected start:"); {
	case e.IsForecast:
		s.Paragraph("", fmt.Sprintf("%s %s%s. That is a forecast.", label, s.aroundAndIn(e.ExpectedStart), onPlaces(e.Parts)))
	case !e.ExpectedStart.IsZero():
		s.Paragraph("", fmt.Sprintf("%s %s, at %s%s.", label, s.until(e.ExpectedStart), s.clock(e.ExpectedStart), onPlaces(e.Parts)))
	default:
		s.Paragraph("", label+" unknown.")
	}
	if len(e.Suggestions) > 0 && proposed {
		s.Paragraph("", s.paint(heading, "To start sooner:"))
	} else if len(e.Suggestions) > 0 {
		s.Paragraph("", s.paint(heading, "To start sooner:")+" change it with `tessel edit`.")
	}
	for _, suggestion := range e.Suggestions {
		s.Paragraph("  ", s.paint(good, suggestion.Flags)+" it would start "+s.suggestedStart(suggestion))
	}
}

func (s *Screen) suggestedStart(suggestion job.Suggestion) string {
	if suggestion.Now {
		return "now"
	}
	if suggestion.IsForecast {
		return s.around(suggestion.Start)
	}
	return s.until(suggestion.Start)
}

func onPlaces(parts []job.Part) string {
	if len(parts) == 0 {
		return ""
	}
	return ", on " + job.Places(parts)
}
