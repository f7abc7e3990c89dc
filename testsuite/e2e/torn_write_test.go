package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestControllerStartsAfterAWriteThatWasCutShort(t *testing.T) {
	c := start(t, "n=0xT4")
	for range 3 {
		c.submit("--hold", "true")
	}
	journal := filepath.Join(c.dir, "state/tessel.db-wal")
	whole := must(os.Stat(journal)).Size()
	// This one stands for a submission that the power cut before its answer.
	c.submit("--hold", "false")
	c.crash("controller")
	const torn = 1000
	if size := must(os.Stat(journal)).Size(); size <= whole+torn {
		t.Fatalf("the journal went from %d bytes to %d, so there is nothing to cut", whole, size)
	}
	check(t, os.Truncate(journal, whole+torn))
	c.up()
	equal(t, c.listed("--all"), "1 2 3")
	c.ok("down")
	c.up()
	equal(t, strings.Count(c.journal("controller"), "had not finished is dropped"), 1)
	c.ok("release", "1", "2", "3")
	c.ok("wait", "1", "2", "3", c.submit("", "true"))
}
