package controller

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// These apply the parts of a job.Search that a job's record cannot answer.

// Shortlist narrows the jobs that have ended down to those that a selector may pick. What is zero narrows nothing.
type Shortlist struct {
	job.Search
	Owner *job.UID
	// InName is text that the name must have.
	InName string
}

func (l *listing) shortlist() Shortlist {
	list := Shortlist{Search: l.selector.Search}
	if l.selector.Mine || list.IsPrivate() {
		list.Owner = &l.caller.UID
	}
	if !l.selector.Members { // A member's name can differ from its array's.
		list.InName = l.selector.Name[:strings.IndexAny(l.selector.Name+"*", `*?[\{`)]
	}
	return list
}

// passesSearch takes a job that the selector admits, with its values.
func (l *listing) passesSearch(ctx context.Context, j *job.Job) (bool, error) {
	search := &l.selector.Search
	if search.Node != "" && j.Members != nil {
		if ran, err := l.anyMemberRanOnNode(ctx, j); !ran {
			return false, err
		}
	}
	text := string(search.Text)
	if strings.Contains(j.Request.Name, text) || strings.Contains(j.Parameters.String(), text) {
		return true, nil
	}
	if j.Members != nil {
		sweep, err := l.core.sweeps.of(ctx, j)
		if err != nil || slices.ContainsFunc(sweep, func(axis job.Axis) bool { return hasText(axis, text) }) {
			return err == nil, err
		}
	}
	command, err := l.commandOf(ctx, j)
	return strings.Contains(strings.Join(job.Texts[string](command.ExpandedArgs(j)), " "), text), err
}

func hasText(axis job.Axis, text string) bool {
	rest, named := strings.CutPrefix(text, axis.Name+"=")
	return slices.ContainsFunc(axis.Values, func(value string) bool {
		return strings.Contains(value, text) || named && strings.HasPrefix(value, rest)
	})
}

// commandOf is empty if that is no longer kept. It remembers the last, which an array's members share.
func (l *listing) commandOf(ctx context.Context, j *job.Job) (*job.Command, error) {
	if l.command != nil && l.commandHash == j.Program[0] {
		return l.command, nil
	}
	l.command, l.commandHash = &job.Command{}, j.Program[0]
	data, kept, err := l.core.Store.Blob(ctx, j.Owner.UID, j.Program[0])
	if kept {
		err = json.Unmarshal(data, l.command)
	}
	return l.command, err
}

// anyMemberRanOnNode takes only the members that run, of an array that has not ended.
func (l *listing) anyMemberRanOnNode(ctx context.Context, array *job.Job) (bool, error) {
	ranThere := func(member *job.Job) bool { return member.RanOn(l.selector.Search.Node) }
	if !array.State.Ended() {
		return slices.ContainsFunc(l.published.LiveMembers(array), ranThere), nil
	}
	found := errors.New("found")
	err := l.listMembers(ctx, array, array.Members.Dropped, func(page []*job.Job) error {
		if slices.ContainsFunc(page, ranThere) {
			return found
		}
		return nil
	})
	if errors.Is(err, found) {
		return true, nil
	}
	return false, err
}
