package controller

import (
	"encoding/json"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// A digest is stored with its job, so another value would refuse a repeated submission after an upgrade.
// It is taken of JSON, which has the fields in the order in which their types declare them.
func TestDigestOfASubmissionStaysAsItWasStored(t *testing.T) {
	const text = `{"key": "k", "files": {"folder": "/lab", "stdout": "out", "stderr": "err", "stdin": "in", "append": true, "source": "a.sh",
		"container": {"image": "a.sif", "mounts": "/data", "folder": "/lab", "no_home": true, "writable": true}},
		"request": {"name": "train", "queue": "main", "routed": true, "qos": "high", "account": "vision", "comment": "note", "nodes": 2,
		"gpus": 1, "shards": 2, "mig": "1g.10gb", "gpu_memory": 3, "hard": true, "cpus": 4, "memory": 5, "time": 6, "models": ["T4"],
		"on": ["a"], "not_on": ["b"], "now": true, "grace": 7, "preemptible": "requeue", "retries": 8, "timeout_requeues": 9, "stall": 10,
		"exclusive": true, "each_node": true, "rerun_if_lost": true, "no_rerun": true, "mail_to": "a@example.org", "maintenance": true,
		"needs_runtime": true, "interactive": true, "origin": {"dialects": ["slurm"], "slots": 11, "queue": "gpu", "singleton": true}}}`
	var submission job.Submission
	if err := json.Unmarshal([]byte(text), &submission); err != nil {
		t.Fatal(err)
	}
	if got, want := digestOf(submission, true, nil), job.Digest("3f8aa8de292451c5"); got != want {
		t.Errorf("got %s, want %s; keep the order of the fields, and leave a new one out of the JSON when it is empty", got, want)
	}
}
