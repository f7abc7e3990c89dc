package queue

import (
	"cmp"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/cache"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

// order is a way to sort the list, with the column that shows it. The first is the controller's own.
type order struct {
	name    string
	column  columnKey
	compare func(a, b *link.Row) int
}

var orders = []order{
	{"priority", "priority", func(_, _ *link.Row) int { return 0 }},
	{"newest", "id", func(a, b *link.Row) int { return b.ID.Compare(a.ID) }},
	{"user", "user", func(a, b *link.Row) int { return cmp.Compare(a.User, b.User) }},
	{"name", "name", func(a, b *link.Row) int { return cmp.Compare(a.Name, b.Name) }},
	{"size", "gpus", func(a, b *link.Row) int { return cmp.Compare(b.Size, a.Size) }},
	{"queue", "queue", func(a, b *link.Row) int { return cmp.Compare(a.Queue, b.Queue) }},
	{"account", "account", func(a, b *link.Row) int { return cmp.Compare(a.Account, b.Account) }},
}

// arrangement is which rows are listed, and in what order.
type arrangement struct {
	filter                string
	order                 int
	reversed, mine, ended bool
	caller                job.UID
	// searched are the arrays that were open when the filter was typed, so that it applies to their members.
	searched []job.Number
}

func (a arrangement) compare(first, second *link.Row) int {
	if a.reversed {
		first, second = second, first
	}
	if order := orders[a.order].compare(first, second); order != 0 {
		return order
	}
	return cache.Compare(first, second)
}

func (a arrangement) admits(row *link.Row) bool {
	return (a.ended || !row.State.Ended()) && (!a.mine || row.UID == a.caller) && (a.matches(row) || slices.Contains(a.searched, row.ID.Number))
}

func (a arrangement) matches(row *link.Row) bool {
	return a.filter == "" ||
		pane.Matches(a.filter, row.ID.String(), row.Name, row.Parameters, row.User, row.Account, string(row.Queue), string(row.State), string(row.Code), row.Where)
}

func (a arrangement) admitted(rows []*link.Row) []*link.Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row *link.Row) bool { return !a.admits(row) })
}

// arranged is a list that was made whole, which for a long queue is done off the update loop.
type arranged struct {
	serial int
	rows   []*link.Row
}

func (a arrangement) arrange(all []*link.Row) []*link.Row {
	rows := a.admitted(all)
	if a.order != 0 {
		slices.SortFunc(rows, a.compare)
	} else if a.reversed {
		slices.Reverse(rows)
	}
	return rows
}

// update takes changes that do not reorder the queue.
func (a arrangement) update(rows []*link.Row, delta cache.Delta) []*link.Row {
	return cache.Splice(rows, a.admitted(delta.Removed), a.admitted(delta.Added), a.compare)
}
