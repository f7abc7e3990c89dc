package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

// commands gives what the command line offers: the screens, what the keys of this one do, and the users, nodes and jobs to go to.
func (m *model) commands(typed string) (commands []pane.Binding) {
	// Matching more than these would slow each key. Any job can still be reached by its id.
	const mostJobs = 2000
	offer := func(text string, msg tea.Msg) {
		commands = append(commands, pane.Command(text, func() tea.Cmd { return pane.Send(msg) }))
	}
	for n, name := range Screens() {
		commands = append(commands, pane.Bind(fmt.Sprint(n+1), "", strings.ToLower(name), func() tea.Cmd { return m.show(n) }))
	}
	commands = append(commands, slices.DeleteFunc(m.bindings(), func(b pane.Binding) bool { return b.Group == pane.Moving || b.Help().Key == ":" })...)
	if screen, hasMore := m.screens[m.active].(pane.Commander); hasMore {
		commands = append(commands, screen.Commands()...)
	}
	rows, users := m.env.Queue.Rows[:min(len(m.env.Queue.Rows), mostJobs)], map[string]bool{}
	word := strings.TrimPrefix(typed, "job ")
	if id, err := job.ParseID(word); err == nil && !slices.ContainsFunc(rows, func(row *link.Row) bool { return row.ID == id }) {
		offer("job "+word, pane.Jump(id))
	}
	for _, row := range rows {
		if offer(fmt.Sprintf("job %s %.40s", row.ID, row.Name), pane.Jump(row.ID)); !users[row.User] {
			users[row.User] = true
			offer("user "+row.User, pane.ShowJobs(row.User))
		}
	}
	for i := 0; m.env.Cluster != nil && i < len(m.env.Cluster.Nodes); i++ {
		offer("node "+string(m.env.Cluster.Nodes[i].Name), pane.ShowNodes(m.env.Cluster.Nodes[i].Name))
	}
	return commands
}
