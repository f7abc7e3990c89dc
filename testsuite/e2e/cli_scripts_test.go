package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The scripts are transcripts of the command line. `exits N COMMAND...` checks an exact status.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/scripts",
		Setup: func(env *testscript.Env) error {
			dir := filepath.Join(env.WorkDir, "t")
			env.Setenv("PATH", bin+":"+os.Getenv("PATH"))
			env.Setenv("TESSEL_DIR", dir)
			env.Setenv("TZ", "UTC")
			env.Defer(func() { _ = exec.Command(filepath.Join(bin, "tessel"), "down", "--cancel", "--dir", dir).Run() })
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				got := "exit status 0"
				if err := ts.Exec(args[1], args[2:]...); err != nil {
					got = err.Error()
				}
				if got != "exit status "+args[0] {
					ts.Fatalf("%s, want %s", got, args[0])
				}
			},
		},
	})
}
