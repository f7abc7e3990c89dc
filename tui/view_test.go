package tui

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

func TestAnyKeysInAnyWindowGiveAFrameThatFits(t *testing.T) {
	var keys []tea.Msg
	for _, r := range "1234567jkgGhlmasSCfwvdrRFNcetb+-0?/: yn" {
		keys = append(keys, typed(r))
	}
	for _, code := range []rune{tea.KeyEnter, tea.KeyEscape, tea.KeyEscape, tea.KeyLeft, tea.KeyRight, tea.KeyPgDown, tea.KeyBackspace} {
		keys = append(keys, tea.KeyPressMsg{Code: code})
	}
	rapid.Check(t, func(t *rapid.T) {
		size := func() (int, int) {
			return rapid.IntRange(40, 220).Draw(t, "width"), rapid.IntRange(10, 50).Draw(t, "height")
		}
		name := rapid.SampledFrom([]string{"train", strings.Repeat("日本語🚀", 60), "\x1b[2J\a\n"}).Draw(t, "name")
		nodes, counts := rapid.SampledFrom([]int{0, 1, 30}), rapid.SampledFrom([]int{0, 1, 40})
		snapshot := site(nodes.Draw(t, "nodes"), counts.Draw(t, "jobs"), name)
		width, height := size()
		m := offline(theme.New(false, false, true), width, height, snapshot)
		for range 60 {
			switch rapid.IntRange(0, 9).Draw(t, "step") {
			case 7:
				m.width, m.height = size()
			case 8:
				m.Update(tea.MouseClickMsg{Button: tea.MouseLeft, X: rapid.IntRange(0, m.width).Draw(t, "x"), Y: rapid.IntRange(0, m.height).Draw(t, "y")})
			case 9:
				m.Update(site(nodes.Draw(t, "nodes"), counts.Draw(t, "jobs"), name))
			default:
				m.Update(rapid.SampledFrom(keys).Draw(t, "key"))
			}
			frame := m.View().Content
			rows := strings.Split(frame, "\n")
			if len(rows) != m.height || strings.ContainsAny(frame, "\x1b\a") || slices.ContainsFunc(rows, func(row string) bool { return ansi.StringWidth(row) > m.width }) {
				t.Fatalf("this does not fit %dx%d:\n%s", m.width, m.height, frame)
			}
		}
	})
}

func TestTheDenseFormShowsHundredsOfNodesAtOnce(t *testing.T) {
	for _, c := range []struct{ width, height, nodes, cellsEach int }{{80, 24, 120, 8}, {80, 24, 600, 1}, {200, 50, 800, 8}} {
		snapshot := site(c.nodes, 4*c.nodes, "train")
		m := offline(theme.New(false, false, true), c.width, c.height, snapshot)
		m.Update(typed('2'))
		frame := m.View().Content
		_, grid, _ := strings.Cut(frame, "! outside")
		grid, _, _ = strings.Cut(grid, "─")
		if half := c.nodes * c.cellsEach / 2; strings.Count(grid, "█") != half || strings.Count(grid, "·") != half {
			t.Errorf("%+v: half should be held and half idle:\n%s", c, frame)
		}
	}
}

func shows(t *testing.T, frame string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(frame) {
			t.Errorf("no %q in\n%s", pattern, frame)
		}
	}
}

func TestTheWholeReasonCanBeReadInASmallTerminal(t *testing.T) {
	snapshot := site(1, 100, "train")
	snapshot.queue.Rows[99].Why = strings.Repeat("needs a great deal ", 25) + "and no more"
	shows(t, press(offline(theme.New(false, false, true), 80, 24, snapshot), "G"), `▸ +100 `, `Why +It needs a great deal`, `no\s+more\.`)
}

func TestAJobThatDoesNotUseItsGPUIsMarked(t *testing.T) {
	snapshot := site(1, 3, "train")
	overview := snapshot.cluster.Overview
	for i, recent := range [][]int32{slices.Repeat([]int32{0}, 30), slices.Repeat([]int32{90}, 30), {0, 0}} {
		for _, id := range []job.ID{{}, overview.Placed[i].ID} {
			overview.Gauges = append(overview.Gauges, link.Gauge{GPU: overview.Nodes[0].Hardware.GPUs[i].UUID, Job: id, Recent: recent, Memory: new(40 * inventory.GiB)})
		}
	}
	snapshot.cluster = pane.NewCluster(overview)
	m := offline(theme.New(false, false, true), 170, 50, snapshot)
	shows(t, press(m, ""), `1 +train .* idle`, `2 +train .*■ ?· +90%`, `3 +train .* 0%`, "GPUs", "Events")
	shows(t, press(m, "2"), `0 H100 +user0 .* held, idle`, `1 H100 +user1 1?2 train +■+·+ +90% ■+·+ +40G/80G .* busy`, `3 H100 .* free`)
}

func TestTheHeaderTellsOutagesApart(t *testing.T) {
	snapshot := site(3, 0, "train")
	overview := snapshot.cluster.Overview
	overview.Nodes[0].Hardware.GPUs[0].Problem, overview.Nodes[1].Drains, overview.Nodes[2].Maintenance = "it fell off the bus", []link.Drain{{Text: "fans"}}, "a driver"
	snapshot.cluster = pane.NewCluster(overview)
	shows(t, press(offline(theme.New(false, false, true), 80, 24, snapshot), ""), "1 GPU dead  1 node drained  1 in maintenance")
}
