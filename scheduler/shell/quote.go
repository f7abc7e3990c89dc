// Package shell writes text so that a person can paste it into a shell.
package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Quote makes text one argument for an interactive shell, on one line.
func Quote(text string) string {
	quoted := quoteForScript(text)
	// An interactive shell expands ! unless single quotes hold it, and the library puts an apostrophe in double quotes.
	if strings.ContainsAny(text, "!'") && !strings.HasPrefix(quoted, "$'") {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	// The library also quotes keywords and key=value, which are special only at the start of a command.
	asArgument := "_" + strings.ReplaceAll(text, "=", "_")
	if text != "" && quoteForScript(asArgument) == asArgument {
		return text
	}
	return quoted
}

func quoteForScript(text string) string {
	// For Bash the only error is a NUL byte, which no argument can hold.
	quoted, _ := syntax.Quote(strings.ReplaceAll(text, "\x00", ""), syntax.LangBash)
	return quoted
}

// Line writes a command and its arguments as they would be typed.
func Line(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}
