package tui

import (
	"testing"

	"github.com/tessel-scheduler/tessel/tui/theme"
)

func TestKeysThatComeBeforeTheClusterAreNotLost(t *testing.T) {
	options := Options{Theme: theme.New(true, false, false), Width: 80, Height: 24}
	m := options.model(t.Context(), false)
	m.Update(typed('G'))
	m.Update(typed('t'))
	m.Update(site(1, 20, "train"))
	if m.dialog == nil {
		t.Errorf("no preview was opened:\n%s", m.View().Content)
	}
}
