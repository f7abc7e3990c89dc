package queue

import (
	"cmp"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/tui/dialog"
	"github.com/tessel-scheduler/tessel/tui/fit"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// columnKey names a column in the user's saved choice.
type columnKey string

type column struct {
	key columnKey
	theme.Column
	about string
	// expendable orders the columns that are left out for want of room, the highest first. With 0 it always stays.
	expendable int
	cell       func(c *cells) theme.Line
}

var columns = []column{
	{"id", theme.Column{Title: "ID", Right: true}, "the job's id", 0, (*cells).id},
	{"name", theme.Column{Title: "NAME", Least: 12}, "its name, and a member's values", 0, (*cells).name},
	{"user", theme.Column{Title: "USER", Least: 7}, "its owner", 1, func(c *cells) theme.Line { return c.env.Owners.Name(c.User) }},
	{"account", theme.Column{Title: "ACCOUNT", Least: 7}, "who pays", 9, func(c *cells) theme.Line { return theme.Text(theme.Faint, c.Account) }},
	{"queue", theme.Column{Title: "QUEUE", Least: 7}, "its queue", 7, func(c *cells) theme.Line { return theme.Text(theme.Faint, string(c.Queue)) }},
	{"state", theme.Column{Title: "STATE"}, "its state", 0, func(c *cells) theme.Line { return stateOf(c.State) }},
	{"gpus", theme.Column{Title: "GPUS", Right: true}, "what it asks for", 2, func(c *cells) theme.Line { return theme.Text(theme.Plain, c.GPUs) }},
	{"util", theme.Column{Title: "UTIL", Right: true}, "how busy its GPUs are now", 4, (*cells).utilisation},
	{"memory", theme.Column{Title: "GPU MEM", Right: true}, "the GPU memory that it uses now", 8, (*cells).memory},
	{"time", theme.Column{Title: "TIME", Right: true}, "how long it has run, and its limit", 3, (*cells).time},
	{"forecast", theme.Column{Title: "FORECAST"}, "when it should start or end", 6, (*cells).forecast},
	{"priority", theme.Column{Title: "PRIO", Right: true}, "its priority", 5, (*cells).priority},
	{"why", theme.Column{Title: "WHERE, OR WHY NOT", Least: 17}, "where it runs, or why it does not", 0, (*cells).whereOrWhy},
}

// columnChoice is which columns the list has.
type columnChoice struct {
	env *pane.Env
	// chosen is empty unless the user has made a choice. shown are those that were drawn last.
	chosen, shown []columnKey
}

// pick gives as many columns as fit, of the user's own choice or else of all. It takes the width of each column with no cell cut.
func (c *columnChoice) pick(widths []int, sorted columnKey, room int) (picked []int) {
	for i, one := range columns {
		useless := one.key == "queue" && !c.env.Queue.HasQueues || one.key == "account" && !c.env.Queue.HasAccounts
		if slices.Contains(c.chosen, one.key) || len(c.chosen) == 0 && (!useless || one.key == sorted) {
			picked = append(picked, i)
		}
	}
	expendable := func(i int) int {
		if columns[i].key == sorted && sorted != orders[0].column {
			return 0
		}
		return columns[i].expendable
	}
	for {
		needs := make([]int, len(picked))
		for k, i := range picked {
			if needs[k] = min(widths[i], cmp.Or(columns[i].Least, room)); columns[i].key == "why" && len(c.chosen) == 0 {
				needs[k] = max(needs[k], room/5+max(room-100, 0)/8)
			}
		}
		first := slices.MaxFunc(picked, func(a, b int) int { return cmp.Compare(expendable(a), expendable(b)) })
		if fit.Total(needs) <= room || expendable(first) == 0 {
			break
		}
		picked = slices.DeleteFunc(picked, func(i int) bool { return i == first })
	}
	c.shown = nil
	for _, i := range picked {
		c.shown = append(c.shown, columns[i].key)
	}
	return picked
}

func (c *columnChoice) ask() tea.Cmd {
	present := func() []columnKey {
		if len(c.chosen) > 0 {
			return c.chosen
		}
		return c.shown
	}
	choices := make([][2]string, len(columns))
	for i, one := range columns {
		choices[i] = [2]string{string(one.key), one.about}
	}
	c.env.Open(&dialog.Checklist{
		Title: "Columns", Choices: choices, IsOn: func(i int) bool { return slices.Contains(present(), columns[i].key) },
		Toggle: func(i int) tea.Cmd {
			keys := slices.DeleteFunc(slices.Clone(present()), func(key columnKey) bool { return key == columns[i].key })
			if len(keys) == len(present()) {
				keys = append(keys, columns[i].key)
			}
			return c.choose(keys)
		},
		Reset: func() tea.Cmd { return c.choose(nil) },
	})
	return nil
}

func (c *columnChoice) choose(keys []columnKey) tea.Cmd {
	c.chosen = keys
	if err := c.env.SaveColumns(job.Texts[string](keys)); err != nil {
		return pane.Refuse("The choice holds only until you leave: " + err.Error())
	}
	return nil
}

// knownColumns passes over any name that is no column's, as in a file that was edited by hand.
func knownColumns(names []string) (keys []columnKey) {
	for _, one := range columns {
		if slices.Contains(names, string(one.key)) {
			keys = append(keys, one.key)
		}
	}
	return keys
}
