package job

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// SetAsideID counts set-asides from 1.
type SetAsideID int64

// SetAside is what `reserve` makes: GPUs kept for a person, an account or maintenance, over a period.
type SetAside struct {
	ID       SetAsideID `json:"id"`
	From     time.Time  `json:"from"`
	To       time.Time  `json:"to"`
	Users    []string   `json:"users,omitempty"`
	Accounts []string   `json:"accounts,omitempty"`
	// Parts have CPUs and memory only where the whole node is set aside.
	Parts  []Part `json:"parts"`
	Reason string `json:"reason,omitempty"`
	By     string `json:"by"`
	// Evicts means that the jobs in its way are stopped when it begins. UntilResumed means that it lasts on each node until that is resumed.
	Evicts       bool `json:"evicts,omitempty"`
	UntilResumed bool `json:"until_resumed,omitempty"`
}

// SetAsideRequest asks for a SetAside.
type SetAsideRequest struct {
	// Nodes may be patterns, such as * for all.
	Nodes []string
	// GPUs is how many on each node, and 0 for the whole node.
	GPUs int
	// From is zero for now.
	From                 time.Time
	For                  time.Duration
	Users, Accounts      []string
	Reason               string
	Evicts, UntilResumed bool
}

// Maintenance reports whether it is for nobody.
func (s *SetAside) Maintenance() bool { return len(s.Users)+len(s.Accounts) == 0 }

// Active reports whether it has begun, and is not over.
func (s *SetAside) Active(now time.Time) bool { return !s.From.After(now) && s.To.After(now) }

// Overlaps reports whether a part of an attempt has any of what is set aside.
func (s *SetAside) Overlaps(other Part) bool {
	return slices.ContainsFunc(s.Parts, func(part Part) bool {
		return part.Node == other.Node && (part.CPUs > 0 || slices.ContainsFunc(part.Devices, func(d Device) bool {
			return slices.ContainsFunc(other.Devices, func(held Device) bool { return held.GPU == d.GPU })
		}))
	})
}

// Admits reports whether a job may use it.
func (s *SetAside) Admits(j *Job) bool {
	return j.Request.Maintenance || slices.Contains(s.Users, j.Owner.Name) || slices.Contains(s.Accounts, j.Request.Account)
}

// Describe says what a node that it has is for, and for how long.
func (s *SetAside) Describe() string {
	until := s.To.Local().Format("Mon 2 Jan 15:04")
	if s.UntilResumed {
		until = "it is resumed"
	}
	return strings.TrimSuffix(fmt.Sprintf("%s reserved it for %s until %s: %s", s.By, s.Purpose(), until, s.Reason), ": ")
}

// Where names its GPUs, or just the node where it has all of that.
func (s *SetAside) Where() string {
	places := make([]string, len(s.Parts))
	for i, part := range s.Parts {
		if places[i] = part.Place(); part.CPUs > 0 {
			places[i] = string(part.Node)
		}
	}
	return strings.Join(places, " ")
}

// Length says how long it lasts, and whether it evicts.
func (s *SetAside) Length() string {
	length := FormatDuration(s.To.Sub(s.From))
	if s.UntilResumed {
		length = "until resumed"
	}
	if s.Evicts {
		length += ", evicts"
	}
	return length
}

// Purpose is a phrase that follows "for".
func (s *SetAside) Purpose() string {
	if s.Maintenance() {
		return "maintenance"
	}
	names := slices.Clone(s.Users)
	for _, account := range s.Accounts {
		names = append(names, "account "+account)
	}
	return List(names)
}
