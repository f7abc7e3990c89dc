// Package pinned holds Tessel to what it has offered. Each list in this folder may gain lines, and never lose or change one.
package pinned

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// Offer gives the form of each thing, by its name. An empty form is not known, as that of a null is not.
type Offer map[string]string

// Add keeps a form that is known over one that is not.
func (o Offer) Add(name, form string) { o[name] = cmp.Or(form, o[name]) }

const separator = " = "

// Check fails for whatever a list has that is no longer offered so, and for whatever is offered and not yet in it.
// Under `make pin` it adds the latter.
func Check(t testing.TB, list string, now Offer) {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	path := filepath.Join(filepath.Dir(here), list+".txt")
	text, _ := os.ReadFile(path) // A new list is empty.
	lines := slices.Collect(strings.Lines(string(text)))
	broken, added := compare(lines, now)
	for _, fault := range broken {
		t.Errorf("%s: %s, which breaks a promise", list, fault)
	}
	switch {
	case len(added) == 0:
	case os.Getenv("TESSEL_TEST_PIN") == "":
		t.Errorf("%s: these are new; `make pin` promises them for good:\n%s", list, strings.Join(added, ""))
	default:
		if err := os.WriteFile(path, []byte(strings.Join(slices.Sorted(slices.Values(append(lines, added...))), "")), 0o644); err != nil {
			t.Error(err)
		}
	}
}

func compare(lines []string, now Offer) (broken, added []string) {
	unlisted := maps.Clone(now)
	for _, line := range lines {
		name, was, _ := strings.Cut(strings.TrimSpace(line), separator)
		if form, offered := now[name]; !offered {
			broken = append(broken, name+" is gone")
		} else if was != "" && form != "" && form != was {
			broken = append(broken, name+" was "+was+" and is "+form)
		}
		delete(unlisted, name)
	}
	for _, name := range slices.Sorted(maps.Keys(unlisted)) {
		added = append(added, strings.TrimSuffix(name+separator+now[name], separator)+"\n")
	}
	return broken, added
}
