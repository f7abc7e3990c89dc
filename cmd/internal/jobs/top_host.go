package jobs

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

// hostFor lends the TUI what the commands can do.
func hostFor(a *cli.App, client *api.Client) pane.Host {
	return pane.Host{
		ParseEdit: parseEdit, Zone: ownZone(), Columns: loadColumns(), SaveColumns: saveColumns,
		Inspect: func(ctx context.Context, id job.ID) (*pane.Inspection, error) { return inspect(ctx, client, id) },
		Command: func(args ...string) *exec.Cmd {
			command := exec.Command("/proc/self/exe", append([]string{"--dir", a.Instance.Folder}, args...)...)
			command.Args[0] = "tessel"
			return command
		},
	}
}

func inspect(ctx context.Context, client *api.Client, id job.ID) (*pane.Inspection, error) {
	j, err := jobWithSteps(ctx, client, id)
	if err != nil {
		return nil, err
	}
	findings, err := findingsOn(ctx, client, j)
	if err != nil {
		return nil, err
	}
	inspection := &pane.Inspection{View: j, Cost: findings.Summary.Cost}
	if d := findings.Diagnosis; d != nil {
		inspection.Diagnosis, inspection.Evidence, inspection.Rerun = findings.DiagnosisFor(id), d.Evidence, render.RerunCommand(findings.Diagnosed, &d.Change)
	}
	if advice := findings.Advice; advice != nil {
		inspection.Advice = advice.Text + " This would have been enough: " + strings.Join(advice.Flags, " ")
	}
	return inspection, nil
}

// topChoices are kept in the user's own configuration folder.
type topChoices struct {
	Columns []string `toml:"columns"`
}

func topChoicesPath() (string, error) {
	folder, err := os.UserConfigDir()
	return filepath.Join(folder, "tessel", "top.toml"), err
}

// loadColumns gives none if there is no choice, or it cannot be read. The next choice then replaces it.
func loadColumns() []string {
	var choices topChoices
	if path, err := topChoicesPath(); err == nil {
		_, _ = toml.DecodeFile(path, &choices)
	}
	return choices.Columns
}

func saveColumns(columns []string) error {
	path, err := topChoicesPath()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	text, _ := toml.Marshal(topChoices{columns}) // It has no value that could fail.
	return os.WriteFile(path, text, 0o600)
}
