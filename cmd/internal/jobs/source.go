package jobs

import (
	"context"
	"crypto/sha256"
	"io"
	"os"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// PointOutChangedScripts tells the owner of jobs that were requeued that they will not run a mended script.
func PointOutChangedScripts(ctx context.Context, a *cli.App, outcomes []job.Outcome) {
	const mostAsked = 100
	client, asked, told := a.Client(), map[job.Number]bool{}, map[job.Raw]bool{}
	for _, outcome := range outcomes {
		if outcome.Refusal != "" || asked[outcome.Job.Number] || len(asked) == mostAsked {
			continue
		}
		asked[outcome.Job.Number] = true
		j, err := client.Job(ctx, outcome.Job)
		if err != nil || int(j.Owner.UID) != os.Getuid() || told[j.Files.Source] || !hasChanged(&j.Files) {
			continue
		}
		told[j.Files.Source] = true
		cli.Say("Note: %s has changed since job %s was submitted, and the job runs the old copy. To run the new one, cancel the job and submit the file again.",
			j.Files.Source, j.ID)
	}
}

// hasChanged is false for a script that is not to be found here.
func hasChanged(files *job.Files) bool {
	if info, err := os.Stat(string(files.Source)); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(string(files.Source))
	if err != nil {
		return false
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, int64(job.MaxScript)+1))
	return err == nil && sha256.Sum256(job.UnixText(text)) != files.SourceHash
}
