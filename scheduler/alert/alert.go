// Package alert tells operators and users what has happened, through a chat's webhook and by mail.
//
// The controller stores each message in the same commit as its event. A Courier delivers them afterwards, and drops each only
// once it has arrived. So a message outlasts a restart and never holds up the controller. It comes twice if the controller
// dies between its arrival and its removal.
package alert

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Settings is the [notify] table.
type Settings struct {
	Webhook string `toml:"webhook"`
	SMTP    string `toml:"smtp"`
	From    string `toml:"from"`
	// Domain is the only one that mail goes to.
	Domain    string   `toml:"domain"`
	Operators []string `toml:"operators"`
}

// Check gives the first key that is wrong. Its error never has a URL, which may hold a secret.
func (s *Settings) Check() (key string, err error) {
	hasScheme := func(text string, schemes ...string) bool {
		parsed, err := url.Parse(text)
		return err == nil && parsed.Hostname() != "" && slices.Contains(schemes, parsed.Scheme)
	}
	_, fromErr := mail.ParseAddress(s.From)
	switch {
	case s.Webhook != "" && !hasScheme(s.Webhook, "http", "https"):
		return "webhook", errors.New("write it like https://chat.example.org/hooks/abc")
	case s.SMTP == "" && len(s.Operators) > 0:
		return "operators", errors.New("mail needs a server; add smtp, from and domain")
	case s.SMTP == "":
		return "", nil
	case !hasScheme(s.SMTP, "smtp", "smtps"):
		return "smtp", errors.New("write it like smtp://mail.example.org:587, or smtps://USER:PASSWORD@mail.example.org, with any special character as %XX")
	case s.From == "" || s.Domain == "":
		return "smtp", errors.New(`mail also needs from and domain, as in from = "tessel@example.org" and domain = "example.org"`)
	case fromErr != nil:
		return "from", fmt.Errorf("%q is not an address; write it like tessel@example.org", s.From)
	case s.AddressOf("name") == "":
		return "domain", fmt.Errorf("%q is not a domain; write it like example.org", s.Domain)
	}
	for _, operator := range s.Operators {
		if s.AddressOf(operator) == "" {
			return "operators", fmt.Errorf("%q is not an address at %s, and mail goes to no other domain", operator, s.Domain)
		}
	}
	return "", nil
}

// plainAddress has none of the marks, such as % and !, by which a server could be made to pass mail on to another domain.
var plainAddress = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w[\w.+-]*@[A-Za-z0-9][A-Za-z0-9.-]*$`) })

// AddressOf takes a user's name or an address. It gives "" for one that mail may not go to.
func (s *Settings) AddressOf(name string) Recipient {
	local, domain, found := strings.Cut(name, "@")
	if address := local + "@" + s.Domain; s.SMTP != "" && plainAddress().MatchString(address) && (!found || strings.EqualFold(domain, s.Domain)) {
		return Recipient(address)
	}
	return ""
}

// Recipient is a mail address, or one of the webhook's two lines.
type Recipient string

// News of jobs has a line of its own, so that a storm of it cannot bury what operators must hear.
const (
	chatOfOperators Recipient = "webhook"
	chatOfJobs      Recipient = "webhook:jobs"
)

func (r Recipient) isChat() bool { return r == chatOfOperators || r == chatOfJobs }

// ForOperators gives who hears of cards, nodes and budgets. Some users may hear too.
func (s *Settings) ForOperators(users ...string) (to []Recipient) {
	if s.Webhook != "" {
		to = append(to, chatOfOperators)
	}
	for _, name := range slices.Concat(s.Operators, users) {
		if address := s.AddressOf(name); address != "" && !slices.Contains(to, address) {
			to = append(to, address)
		}
	}
	return to
}

// ForOwner gives who hears of a job.
func (s *Settings) ForOwner(j *job.Job) (to []Recipient) {
	if s.Webhook != "" {
		to = append(to, chatOfJobs)
	}
	if address := cmp.Or(s.AddressOf(j.Request.MailTo), s.AddressOf(j.Owner.Name)); address != "" {
		to = append(to, address)
	}
	return to
}

// ID only rises.
type ID int64

// Message holds only what every user may know.
type Message struct {
	ID    ID            `json:"id"`
	To    Recipient     `json:"to"`
	Event job.EventKind `json:"event"`
	At    time.Time     `json:"at"`
	// Text is a sentence. Name is a job's, which a user chose, and is kept apart so that it can be quoted.
	Text string             `json:"text"`
	Name string             `json:"name,omitempty"`
	Job  job.ID             `json:"job,omitzero"`
	User string             `json:"user,omitempty"`
	Node inventory.NodeName `json:"node,omitempty"`
	// GPU is as NODE:INDEX.
	GPU string `json:"gpu,omitempty"`
}

// line gives the message with a job's name quoted.
func (m *Message) line(quote func(string) string) string {
	if m.Job == (job.ID{}) {
		return m.Text
	}
	return fmt.Sprintf("Job %s %s of %s %s", m.Job, quote(fmt.Sprintf("%.100s", m.Name)), m.User, m.Text)
}

// digestEvent stands for several messages that are sent as one.
const digestEvent job.EventKind = "digest"

// compose gives one message's line, or a heading and the first few lines of many.
func compose(messages []Message, most int, quote func(string) string) (lines []string) {
	if len(messages) > 1 {
		counts := map[job.EventKind]int{}
		for i := range messages {
			counts[messages[i].Event]++
		}
		var kinds []string
		for _, kind := range slices.Sorted(maps.Keys(counts)) {
			kinds = append(kinds, fmt.Sprint(counts[kind], " ", kind))
		}
		lines = append(lines, fmt.Sprintf("%d events: %s", len(messages), strings.Join(kinds, ", ")))
	}
	for i := range messages[:min(len(messages), most)] {
		lines = append(lines, job.Printable(messages[i].line(quote)))
	}
	if len(messages) > most {
		lines = append(lines, fmt.Sprintf("There are %d more, which `tessel events` lists.", len(messages)-most))
	}
	return lines
}
