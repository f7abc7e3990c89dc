package plan_test

import (
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

func TestCheck(t *testing.T) {
	w := newWorld("a=8xA100-40,cpus=32", "b=4xT4,cpus=64,mem=1T", "c=0xT4,cpus=128")
	w.Nodes[0].Unavailable = "it is not connected"
	for flags, want := range map[string]string{
		"-g 8":                      "",
		"-c 128":                    "",
		"-g 4 --nodes 2":            "",
		"-g 16":                     "or for --nodes 2 --gpus 8",
		"-g 9":                      "no node has more than 8; ask for --gpus 8 or fewer",
		"-g 5 --model t4":           "5 t4 GPUs on a node, but no node has more than 4",
		"-g 5 --not-on a":           "no node that it may use has more than 4",
		"-g 8 -c 33":                "no node with those GPUs has more than 32",
		"-c 100 --mem 65G":          "ask for --mem 64G or less",
		"-g 1 --nodes 3":            "only 2 can give it 1 GPU",
		"-g 1 --model a10":          "the models are: A100-40, T4",
		"-g 1 --model t4 --on a":    "asks for a t4 GPU, but no node that it may use has one",
		"--on a,d":                  "no node named d; there are: a, b and c",
		"--not-on a,b,c":            "rules out every node",
		"-g 1 --model nope,a100-40": "",
	} {
		r := request(flags)
		if err := plan.Check(&r, w.Nodes, &w.rules); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}

func TestCheckOfSharedDevices(t *testing.T) {
	w := simulatedWorld(t, "a=1xA100-40,mig=dynamic", "t=2xT4", "whole=1xL40S")
	w.rules.NodeShards = []policy.NodeShards{{Nodes: "wh*"}}
	for flags, want := range map[string]string{
		"--gpu-mem 44G":             "",
		"--gpu-mem 45G":             "has 44.3G (L40S); ask for --gpu-mem 44.3G",
		"--gpu-mem 20G -g 2":        "has 15G (T4)",
		"--gpu-mem 8G -g 0.25":      "--gpu-mem 8G and --gpus 0.25 conflict, since that has at most 3.7G",
		"--gpu-mem 8G --mig 1g.5gb": "--gpu-mem 8G and --mig 1g.5gb conflict",
		"--mig 1g.6gb":              "are: 1g.10gb, 1g.5gb, 1g.5gb+me, 2g.10gb, 3g.20gb, 4g.20gb, 7g.40gb",
		"--mig 1g.5gb --on t":       "none has MIG",
		"--shards 9":                "at most 8",
		"-g 0.5 --on whole":         "shards_per_gpu is 0",
		"-g 1 --on a":               "in MIG mode",
	} {
		r := request(flags)
		if err := plan.Check(&r, w.Nodes, &w.rules); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}
