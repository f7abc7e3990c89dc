package job_test

import (
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func TestDefaultNameIsTheScriptAndNeverAValue(t *testing.T) {
	for line, want := range map[string]string{
		"python train.py --token x": "train.py", "/opt/env/bin/python3.12 -u src/train.py": "train.py", "python -m lab.train": "lab.train",
		"torchrun --nproc-per-node 4 --standalone train.py": "train.py", "uv run python train.py": "train.py", "env KEY=a.py bash run.sh": "run.sh",
		"python -m torch.distributed.run --nnodes=1 train.py": "train.py", "conda run -n lab python eval.py": "eval.py",
		"python -c secret.py": "python", "python --password hunter2.py": "python", "python hunter2": "python", "sh -c x.sh": "sh", "bash -lc x.sh": "bash",
		"curl secret.sh": "curl", "uv run https://key@example.org/x.py": "uv", "KEY=secret python a.py": "KEY", "python": "python", "python -m": "python",
	} {
		program := job.Program{Command: job.Command{Args: job.Texts[job.Raw](strings.Fields(line))}}
		if got := program.DefaultName(); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
