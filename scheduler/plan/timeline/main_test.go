package timeline_test

import (
	"flag"
	"os"
	"testing"
)

// The seed is fixed. For a longer search: go test -rapid.seed=N -rapid.checks=100000.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "100", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}
