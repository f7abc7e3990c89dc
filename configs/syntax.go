package configs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// syntaxCause names the likely mistake in a line that is not TOML, where the library names only a character.
func syntaxCause(text string, parsing toml.ParseError) string {
	if strings.Contains(strings.ReplaceAll(text, "\r\n", "\n"), "\r") && strings.Contains(parsing.Message, "0x0d") {
		return "a line ends in CR alone; save the file with Unix line ends"
	}
	cause := parsing.Message
	if lines, line := strings.Split(text, "\n"), parsing.Position.Line; line > 0 && line <= len(lines) {
		code, _, _ := strings.Cut(lines[line-1], "#")
		cause = lineCause(strings.Trim(code, " \t\r"), cause)
	}
	if parsing.LastKey != "" {
		return parsing.LastKey + ": " + cause
	}
	return cause
}

func lineCause(code, found string) string {
	key, value, assigns := strings.Cut(code, "=")
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	inKey := strings.HasPrefix(found, "expected '.' or '='")
	bare := assigns && value != "" && !strings.ContainsAny(value, `"'[{`) && (strings.HasPrefix(found, "expected") || strings.HasPrefix(found, "invalid datetime"))
	switch {
	case strings.HasPrefix(found, "invalid UTF-8"):
		return "it is not in UTF-8; save the file as that"
	case strings.ContainsAny(code, "“”‘’"):
		return `it has curly quotes; type plain ones (")`
	case strings.Contains(code, "\u00a0"):
		return "it has a no-break space; type a plain one"
	case strings.ContainsAny(code, "\u200b\ufeff"):
		return "it has an invisible character; type the line again"
	case strings.HasPrefix(code, "```"):
		return "it is the fence around text that was pasted; delete the line"
	case strings.HasPrefix(code, ";"), strings.HasPrefix(code, "//"):
		return "a comment begins with #"
	case inKey && strings.Contains(key, ":"):
		return "write it as key = value"
	case inKey && assigns:
		return fmt.Sprintf("the key needs quotes: %q", key)
	case bare && slices.Contains([]string{"true", "false", "yes", "no", "on", "off"}, strings.ToLower(value)):
		return "write true or false, in lower case"
	case bare && strings.Contains(value, ",") && strings.Trim(value, "-0123456789.,") == "":
		return "a number takes no comma; write it like 1.5 or 100000, or a list like [0, 1]"
	case bare:
		return fmt.Sprintf("the value needs quotes: %q", value)
	case strings.HasPrefix(value, "[") && strings.HasPrefix(found, "expected value") && !strings.ContainsAny(value, `"'`):
		return `each word in the list needs quotes, as in ["a", "b"]`
	}
	return found
}

// valueCause explains a valid TOML value with extra or missing quotes. Without quotes, 01:00:00 is a time of day.
func valueCause(found string) string {
	found = regexp.MustCompile(`^"(\d+)" is not a whole number`).ReplaceAllString(found, `"$1" has quotes, so it is not a whole number`)
	return regexp.MustCompile(`^"0000-01-01 (\S+) \S+ time-local".*`).ReplaceAllString(found, `the value needs quotes: "$1"`)
}
