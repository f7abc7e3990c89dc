package tui

import (
	"testing"

	"github.com/tessel-scheduler/tessel/tui/theme"
)

func TestKeysThatComeBeforeTheClusterAreNotLost(t *testing.T) {
	cluster, jobs := site(1, 20, "train")
	options := Options{Theme: theme.New(true, false, false), Width: 80, Height: 24}
	m := options.model(t.Context(), false)
	m.Update(jobs)
	m.Update(typed('G'))
	m.Update(typed('t'))
	m.Update(cluster)
	if m.dialog == nil {
		t.Errorf("no preview was opened:\n%s", m.View().Content)
	}
}
