package tui

import (
	"testing"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/tui/theme"
)

// BenchmarkKeyPress times a key and the frame after it, with 100,000 jobs on 500 nodes in a 200x50 window.
// testsuite/e2e's BenchmarkTop adds the terminal and a real controller.
func BenchmarkKeyPress(b *testing.B) {
	snapshot := site(500, 100_000, "train")
	for _, c := range []struct{ name, before, keys string }{
		{"queue", "1", "j"}, {"ends", "1", "Gg"}, {"mark", "1", " "}, {"preview", "1Gk", "+q"}, {"dense", "2", "lh"}, {"cards", "2v", "jk"}, {"timeline", "3", "jk"},
	} {
		b.Run(c.name, func(b *testing.B) {
			m := offline(theme.New(true, false, false), 200, 50, snapshot)
			for _, r := range c.before {
				m.Update(typed(r))
			}
			var view tea.View
			for n := 0; b.Loop(); n++ {
				m.Update(typed(rune(c.keys[n%len(c.keys)])))
				view = m.View()
			}
			if view.Content == "" {
				b.Fatal("nothing was drawn")
			}
		})
	}
}
