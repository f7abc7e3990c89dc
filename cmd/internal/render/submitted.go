package render

import (
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/shell"
)

// SubmittedJSON has a job's script or its variables, and null for the other.
type SubmittedJSON struct {
	Script  *string           `json:"script"`
	Command []string          `json:"command"`
	Env     map[string]string `json:"env"`
}

// SubmittedOf converts one of the two.
func SubmittedOf(program *job.Program, ofScript bool) SubmittedJSON {
	if ofScript {
		return SubmittedJSON{Script: known(string(program.Script)), Command: job.Texts[string](program.Args)}
	}
	env := map[string]string{}
	for _, variable := range program.Env {
		name, value, _ := strings.Cut(string(variable), "=")
		env[name] = value
	}
	return SubmittedJSON{Env: env}
}

// ScriptOrCommand gives text that a shell can run.
func ScriptOrCommand(program *job.Program) string {
	if len(program.Script) > 0 {
		return string(program.Script)
	}
	return shell.Line(job.Texts[string](program.Args)) + "\n"
}

// Variables gives a line for each, as env does.
func Variables(env []job.Raw) string { return strings.Join(append(job.Texts[string](env), ""), "\n") }

// SafeLines spells out what could drive a terminal, and keeps line ends and tabs.
func SafeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		lines[i] = strings.Join(list(cells, job.Printable[string]), "\t")
	}
	return strings.Join(lines, "\n")
}
