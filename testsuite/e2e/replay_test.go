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

func TestReplayTakesAHugeCancelledArrayAndRefusesAHugeFile(t *testing.T) {
	c := start(t, "n=1xT4")
	c.output("-g 1", "true")
	c.ok("cancel", c.submit("--hold --array 1-200000", "true"))
	c.ok("replay", "--history")
	c.fails(2, words("replay --jobs /dev/zero"), "over the limit of 256M")
}

func TestReplayOfHistoryHasTheSameJobsOnBothSides(t *testing.T) {
	c := prepare(t, "n=1xT4")
	c.configure("[[queue]]\nname = 'devel'\n")
	c.start()
	c.output("-g 1", "true")
	c.output("-g 1 --queue devel", "true")
	contains(t, c.ok("replay", "--history"), "Replayed 2 jobs on 1 node: 2 started", "Forecasts")
}
