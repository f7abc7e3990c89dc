package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

const markdownHeading = `# Commands

This page has the ` + "`--help`" + ` of every command. ` + "`make reference`" + ` generates it, so change the commands and not this page.

Every command also takes ` + "`--dir FOLDER`" + `, which names an [instance](../operating.md#instances).
`

// markdown gives the command reference: an index by group, and then each command's help.
func markdown(root *cobra.Command) string {
	var index, sections strings.Builder
	for _, group := range root.Groups() {
		var links []string
		for _, command := range root.Commands() {
			if command.GroupID == group.ID && !command.Hidden {
				links = append(links, fmt.Sprintf("[%s](#tessel-%[1]s)", command.Name()))
				describe(&sections, command)
			}
		}
		fmt.Fprintf(&index, "| %s | %s |\n", strings.TrimSuffix(group.Title, ":"), strings.Join(links, ", "))
	}
	return markdownHeading + "\n| Group | Commands |\n|---|---|\n" + index.String() + sections.String()
}

func describe(out *strings.Builder, command *cobra.Command) {
	var help strings.Builder
	command.SetOut(&help)
	command.HelpFunc()(command, nil)
	own, _, _ := strings.Cut(help.String(), "\nGlobal Flags:")
	fmt.Fprintf(out, "\n## %s\n\n```text\n%s\n```\n", command.CommandPath(), strings.TrimSpace(own))
	for _, child := range command.Commands() {
		if !child.Hidden {
			describe(out, child)
		}
	}
}
