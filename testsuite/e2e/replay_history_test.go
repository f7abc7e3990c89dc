package e2e

import "testing"

func TestReplayOfHistoryRoutesAfreshOnlyJobsThatNamedNoQueue(t *testing.T) {
	c := start(t, "n=1xT4")
	c.output("-g 1", "true")
	c.output("-g 1", "true")
	c.output("-g 1 --queue default", "true")
	c.write("new.toml", "[[rule]]\nwhen = 'job.queue == \"\"'\nreject = 'name a queue'\n")
	contains(t, c.ok("replay", "--history", "--config", "new.toml"), "Replayed 3 jobs on 1 node: 1 started")
}
