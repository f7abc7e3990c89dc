package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

// offers gives what a shell would, for a line whose last word is being typed.
func (c *cluster) offers(line string) string {
	var offered []string
	for answer := range strings.Lines(c.ok(append([]string{"__complete"}, strings.Split(line, " ")...)...)) {
		if word, _, _ := strings.Cut(strings.TrimSpace(answer), "\t"); !strings.HasPrefix(word, ":") {
			offered = append(offered, word)
		}
	}
	return strings.Join(offered, " ")
}

func TestCompletionKnowsJobsAndModels(t *testing.T) {
	c := start(t, "a=2xT4", "b=1xP100")
	c.output("", "true")
	c.reach(c.submit("", gate("end")), "running")
	c.submit("--hold", "true")
	for line, want := range map[string]string{
		"show ": "3 2 1", "cancel ": "3 2", "qdel ": "3 2", "release ": "3", "exec ": "2", "exec 2 ": "", "logs 1": "1", "config show ": "",
		"qmove ": "default", "qmove default ": "3", "submit --after ": "3 2", "drain ": "a b",
		"submit --model t": "t4", "run --model T4,P": "T4,P100",
	} {
		// Completion gives up on a controller that takes two seconds to answer.
		until(t, fmt.Sprintf("%q offers %q", line, want), func() bool { return c.offers(line) == want })
	}
	until(t, "a setting is offered", func() bool { return strings.Contains(c.offers("policy set "), "order") })
}

func TestCompletionOutlastsAControllerThatHangs(t *testing.T) {
	c := start(t, "n=1xT4")
	check(t, syscall.Kill(c.pid("controller"), syscall.SIGSTOP))
	defer func() { check(t, syscall.Kill(c.pid("controller"), syscall.SIGCONT)) }()
	equal(t, c.offers("show "), "")
}
