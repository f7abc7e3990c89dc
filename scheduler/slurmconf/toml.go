package slurmconf

import (
	"fmt"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/charmbracelet/x/ansi"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// file has the keys of tessel.toml that a translation can set.
type file struct {
	Scheduler struct {
		KeepCPUsPerGPU   int64  `toml:"keep_cpus_per_gpu,omitzero"`
		KeepMemoryPerGPU string `toml:"keep_mem_per_gpu,omitempty"`
	} `toml:"scheduler,omitempty"`
	Priority struct {
		Age       *job.Points `toml:"age"`
		FairShare *job.Points `toml:"fair_share"`
		RunTime   *job.Points `toml:"run_time"`
		Size      *job.Points `toml:"size"`
		HalfLife  string      `toml:"half_life,omitempty"`
	} `toml:"priority,omitempty"`
	Nodes    []nodeTable    `toml:"node"`
	Queues   []queueTable   `toml:"queue"`
	Rules    []ruleTable    `toml:"rule"`
	Licenses []licenseTable `toml:"license"`
}

type licenseTable struct {
	Name  job.LicenseName `toml:"name"`
	Count int             `toml:"count"`
}

type nodeTable struct {
	Name         string `toml:"name"`
	ShardsPerGPU int    `toml:"shards_per_gpu"`
}

type queueTable struct {
	Name        string     `toml:"name"`
	Nodes       []string   `toml:"nodes,omitempty"`
	Priority    job.Points `toml:"priority,omitzero"`
	DefaultTime string     `toml:"default_time,omitempty"`
	MaxTime     string     `toml:"max_time,omitempty"`
	Users       []string   `toml:"users,omitempty"`
	Preempts    []string   `toml:"preempts,omitempty"`
	MinRun      string     `toml:"min_run,omitempty"`
}

type ruleTable struct {
	When   condition    `toml:"when"`
	Reject string       `toml:"reject,omitempty"`
	Set    *ruleSetting `toml:"set"`
}

type ruleSetting struct {
	Queue  string `toml:"queue,omitempty"`
	Memory string `toml:"mem,omitempty"`
}

// condition is written between single quotes, so that its own quotes need no backslashes.
type condition string

// MarshalTOML writes any apostrophe, which can stand only within one of the condition's strings, as an escape.
func (c condition) MarshalTOML() ([]byte, error) {
	return []byte("'" + strings.ReplaceAll(string(c), "'", `\x27`) + "'"), nil
}

// exactly writes a length with none of it rounded away. It gives "" for 0.
func exactly(length time.Duration) (text string) {
	for i, unit := range []time.Duration{job.Day, time.Hour, time.Minute} {
		if length >= unit {
			text, length = fmt.Sprint(text, int64(length/unit), "dhm"[i:i+1]), length%unit
		}
	}
	return text
}

// mebibytes gives "" for 0.
func mebibytes(count int64) string {
	switch {
	case count == 0:
		return ""
	case count%1024 == 0:
		return fmt.Sprint(count/1024, "G")
	}
	return fmt.Sprint(count, "M")
}

// TOML gives a tessel.toml, which ends with what was left out.
func (t *Translation) TOML() (string, error) {
	var out strings.Builder
	comment := func(text string) {
		out.WriteString("# " + strings.ReplaceAll(ansi.Wordwrap(text, 110, ""), "\n", "\n#   ") + "\n")
	}
	comment("Translated from Slurm's settings. Each partition is a queue. Nodes are not listed here: each reports its own hardware when it joins.")
	out.WriteString("\n")
	encoder := toml.NewEncoder(&out)
	encoder.Indent = ""
	if err := encoder.Encode(t.file); err != nil {
		return "", err
	}
	if len(t.Untranslated) > 0 {
		out.WriteString("\n")
		comment("Not translated:")
	}
	for _, omission := range t.Untranslated {
		comment(omission.String())
	}
	if len(t.Unneeded) > 0 {
		out.WriteString("\n")
		comment("Not needed: " + strings.Join(t.Unneeded, ", "))
	}
	return out.String(), nil
}
