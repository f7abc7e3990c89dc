package submit

import (
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

func submitted(t *testing.T, commandLine, text string, usual script.Export, env ...job.Raw) *api.Submission {
	t.Helper()
	d, err := layered(commandLine, text)
	if err != nil {
		t.Fatal(err)
	}
	caller := &Caller{Host: "login", Folder: "/data", Env: env, IsFolder: func(path string) bool { return path == "/data/logs" }}
	submission, err := d.Submission(caller, usual)
	if err != nil {
		t.Fatal(err)
	}
	return submission
}

func TestPathsStartFromTheCallersFolderOrHome(t *testing.T) {
	for commandLine, want := range map[string]string{
		"submit -o out": "/data out", "submit -D runs -o ~/out": "/data/runs /home/a/out", "submit -D ~ -o out": "/home/a out",
		"qsub -d /data -o logs": "/data logs/",
	} {
		files := submitted(t, commandLine, "true", script.ExportAll, "HOME=/home/a").Files
		if got := string(files.Folder + " " + files.Stdout); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", commandLine, got, want)
		}
	}
}

func TestJobGetsOnlyTheVariablesThatAreMeantForIt(t *testing.T) {
	callers := []job.Raw{"PATH=/bin", "TOKEN=1", "SEED=2", "CUDA_VISIBLE_DEVICES=3", "SLURM_JOB_ID=4"}
	values := func(s *api.Submission) (text string) {
		for _, name := range []string{"PATH", "TOKEN", "SEED", "CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID"} {
			text += job.Environment(s.Program.Env).Get(name) + ","
		}
		return text
	}
	if got := values(submitted(t, "submit", "true", script.ExportAll, callers...)); got != "/bin,1,2,,," {
		t.Errorf("submit passed on %s", got)
	}
	if got := values(submitted(t, "qsub -v SEED,UNSET", "true", script.ExportNone, callers...)); got != "/bin,,2,,," {
		t.Errorf("qsub passed on %s", got)
	}
}
