package render

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/tessel-scheduler/tessel/scheduler/finding"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Findings prints each with its remedy beneath it.
func (s *Screen) Findings(findings ...finding.Finding) {
	tones := map[finding.Status]tone{finding.OK: good, finding.Warning: waiting, finding.Failed: bad, finding.Skipped: faint}
	for _, made := range findings {
		label := s.paint(tones[made.Status], fmt.Sprintf("%-9s", job.Printable(made.Status))) + fmt.Sprintf("%-13s", job.Printable(made.Check))
		if made.Subject != nil {
			made.Text = *made.Subject + ": " + made.Text
		}
		s.Paragraph(label, job.Printable(made.Text))
		if made.Remedy != nil {
			s.Paragraph(strings.Repeat(" ", ansi.StringWidth(label)-2)+"→ ", job.Printable(*made.Remedy))
		}
	}
}
