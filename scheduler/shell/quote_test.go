package shell_test

import (
	"os/exec"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/shell"
)

func TestQuoteGivesOneArgumentOnOneLine(t *testing.T) {
	for text, want := range map[string]string{
		"":           `''`,
		"train.py":   `train.py`,
		"--lr=0.1":   `--lr=0.1`,
		"done":       `done`,
		"fan=too é":  `'fan=too é'`,
		"$HOME/*":    `'$HOME/*'`,
		"hot!now":    `'hot!now'`,
		"it's":       `'it'\''s'`,
		"a\tb":       `$'a\tb'`,
		"it's\nhot!": `$'it\'s\nhot!'`,
		"\x1b\xff":   `$'\x1b\xff'`,
	} {
		quoted := shell.Quote(text)
		if quoted != want {
			t.Errorf("%q: got %s, want %s", text, quoted, want)
		}
		out, err := exec.CommandContext(t.Context(), "bash", "-c", "printf '[%s]' "+quoted).Output()
		if err != nil || string(out) != "["+text+"]" {
			t.Errorf("bash reads %s as %q: %v", quoted, out, err)
		}
	}
}
