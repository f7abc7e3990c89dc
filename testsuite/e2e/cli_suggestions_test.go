package e2e

import (
	"strings"
	"testing"
)

func TestWrongWordsLeadToTheRightOnes(t *testing.T) {
	c := start(t, "n=1xT4")
	for line, want := range map[string]string{
		"sprio -j 2": "use `tessel priority`", "ls": "use `tessel queue`", "qeue": "queue", "submit --gpu 1 true": "did you mean --gpus?",
		"queue --member": "did you mean --members?", "submit LR=3 true": "--env LR=3",
	} {
		c.fails(2, words(line), want)
	}
	equal(t, c.ok("--version"), c.ok("version"))
	help := c.ok("submit", "--help")
	contains(t, help, "--hold  ", "--preemptible[=now|between]  ")
	equal(t, strings.Contains(help, "true|false") || strings.Contains(help, "(default"), false)
}
