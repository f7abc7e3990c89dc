package configs

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/hook"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Hooks is the [hooks] table. A node takes its prolog and epilog only from its own file.
type Hooks struct {
	Prolog        Command         `toml:"prolog"`
	Epilog        Command         `toml:"epilog"`
	Notify        Command         `toml:"notify"`
	NotifyOn      []Event         `toml:"notify_on"`
	NotifyMembers bool            `toml:"notify_members"`
	Timeout       policy.Duration `toml:"timeout"`
}

// Commands lists those that are set.
func (h *Hooks) Commands() []Command {
	return slices.DeleteFunc([]Command{h.Prolog, h.Epilog, h.Notify}, func(c Command) bool { return len(c) == 0 })
}

// Hook gives a command its time-out.
func (h *Hooks) Hook(command Command) hook.Hook {
	return hook.Hook{Command: command, Timeout: cmp.Or(time.Duration(h.Timeout), time.Minute)}
}

// Subscription is for the notify command.
func (h *Hooks) Subscription() hook.Subscription {
	events := job.Texts[job.EventKind](h.NotifyOn)
	if h.NotifyOn == nil {
		events = []job.EventKind{job.EventStarted, job.EventIdle, job.EventRequeued, job.EventEnded}
	}
	return hook.Subscription{Hook: h.Hook(h.Notify), Events: events, Members: h.NotifyMembers}
}

// Command is a program and its arguments. No shell reads it.
type Command []string

// UnmarshalTOML takes a list, or a path alone.
func (c *Command) UnmarshalTOML(value any) error {
	words, isList := value.([]any)
	if !isList {
		words = []any{value}
	}
	*c = nil
	for _, word := range words {
		text, isText := word.(string)
		*c = append(*c, text)
		if !isText {
			return errors.New(`give a path, or a list such as ["/usr/local/bin/tell", "--quiet"]`)
		}
	}
	switch {
	case len(*c) == 0:
		return nil
	case !isList && strings.ContainsAny((*c)[0], " \t"):
		return fmt.Errorf(`no shell reads %q; write it as a list, such as ["/usr/local/bin/tell", "--quiet"]`, (*c)[0])
	case !filepath.IsAbs((*c)[0]):
		return fmt.Errorf("%q is not an absolute path; begin it with /", (*c)[0])
	}
	return nil
}

// Event is a kind of a job's event.
type Event job.EventKind

// UnmarshalText refuses an event that the notify command is never run for.
func (e *Event) UnmarshalText(text []byte) error {
	known := []job.EventKind{
		job.EventSubmitted, job.EventHeld, job.EventReleased, job.EventEdited, job.EventStarted, job.EventIdle, job.EventStopping, job.EventRequeued, job.EventEnded,
	}
	*e = Event(text)
	if !slices.Contains(known, job.EventKind(text)) {
		return fmt.Errorf("%q is not an event; there are %s", text, strings.Join(job.Texts[string](known), ", "))
	}
	return nil
}
