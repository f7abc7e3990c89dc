package root

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// bare is a flag that the help shows with no value. pflag would put [=true|false] after every switch.
type bare struct{ pflag.Value }

func (bare) Type() string { return "bool" }

func tidyHelp(root *cobra.Command) {
	usage := root.UsageFunc()
	root.SetUsageFunc(func(command *cobra.Command) error {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.NoOptDefVal != "" {
				flag.Value = bare{flag.Value}
			}
			if flag.Name == "preemptible" {
				flag.NoOptDefVal = "now|between"
			}
		})
		return usage(command)
	})
	root.SetFlagErrorFunc(suggestFlag)
}

// suggestFlag adds the nearest of a command's flags to the complaint about one that it lacks.
func suggestFlag(command *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	typed, nearest := unknown.GetSpecifiedName(), ""
	least := len(typed)/3 + 1
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if distance := levenshtein.ComputeDistance(typed, flag.Name); distance < least && !flag.Hidden {
			least, nearest = distance, flag.Name
		}
	})
	if nearest == "" {
		return err
	}
	return fmt.Errorf("%w; did you mean --%s?", err, nearest)
}

// commandFor gives the command that does what a word does in other tools, or "". The nearest spelling would mislead.
func commandFor(word string) string {
	for command, words := range map[string]string{
		"run": "shell", "exec": "attach ssh", "queue": "ls list jobs ps", "queue --all": "history", "show": "info describe inspect",
		"logs": "log tail cat bpeek", "cancel": "kill rm delete", "nodes": "bhosts gpus", "report": "usage", "priority": "sprio", "requeue": "retry rerun",
		"resume": "undrain", "up": "start", "top": "tui",
	} {
		if slices.Contains(strings.Fields(words), word) {
			return command
		}
	}
	return ""
}
