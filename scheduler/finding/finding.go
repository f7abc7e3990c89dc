// Package finding holds the results of checks, as doctor and selftest give them.
package finding

import (
	"slices"
	"strings"
)

// Status is how a check went.
type Status string

// Only Failed makes a command fail.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Check names what was looked at.
type Check string

// Finding is one check's result. Its JSON is a promise to scripts.
type Finding struct {
	Check Check `json:"check"`
	// Subject is a node, a GPU or another machine, and nil for this machine as a whole.
	Subject *string `json:"subject"`
	Status  Status  `json:"status"`
	Text    string  `json:"text"`
	Remedy  *string `json:"remedy"`
}

// New takes "" for no subject, and for no remedy.
func New(check Check, subject string, status Status, text, remedy string) Finding {
	orNil := func(text string) *string {
		if text == "" {
			return nil
		}
		return &text
	}
	return Finding{check, orNil(subject), status, strings.ReplaceAll(text, "\n", "; "), orNil(remedy)}
}

// List is in the order in which the findings were made.
type List []Finding

// Failed reports whether any check did.
func (l List) Failed() bool {
	return slices.ContainsFunc(l, func(f Finding) bool { return f.Status == Failed })
}
