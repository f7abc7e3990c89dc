package e2e

import (
	"slices"
	"testing"
)

func TestDependenciesOfEachKind(t *testing.T) {
	c := start(t, "n=1xT4")
	good, bad := c.submit("", gate("go")), c.submit("", gate("go")+"; [ -e mended ]")
	met := []string{c.submit("--after "+good, "true"), c.submit("--after-any "+good+","+bad, "true"), c.submit("--after-failure "+bad, "true")}
	needsBad, needsFailure := c.submit("--after "+good+","+bad, "true"), c.submit("--after-failure "+good, "true")
	further := c.submit("--array 1-3 --after "+needsBad, "true")
	if j := c.waitsFor(needsBad, "dependency"); !slices.Equal(j.Reason.BlockedBy, []string{good, bad}) {
		t.Errorf("%+v", j.Reason)
	}
	c.fails(2, words("submit --after 99 true"), "there is no job 99")
	c.fails(2, words("submit --after "+further+"_4 true"), "there is no job "+further+"[4]")
	c.fails(2, []string{"edit", needsBad, "--after", further}, "cycle")
	c.fails(2, []string{"edit", needsBad, "--after", needsBad}, "cannot wait for itself")
	c.open("go")
	c.ok(append([]string{"wait"}, met...)...)
	contains(t, c.ends(needsBad, "cancelled", "dependency", -1).Reason.Text, "needed job 2 to succeed, but that failed")
	contains(t, c.ends(needsFailure, "cancelled", "dependency", -1).Reason.Text, "needed job 1 to fail, but that succeeded")
	contains(t, c.ends(further, "cancelled", "dependency", -1).Reason.Text, "but that was cancelled")
	c.ends(c.submit("--after "+bad, "true"), "cancelled", "dependency", -1)
	c.fails(2, []string{"edit", c.submit("--hold", "true"), "--after", bad}, "would be cancelled")

	c.fails(2, []string{"requeue", needsBad}, "requeue the job that it depends on first")
	c.open("mended")
	c.ok("requeue", "--failed", bad, needsBad, further)
	c.ok("wait", further)
}

func TestDependenciesOnMembers(t *testing.T) {
	c := start(t, "n=1xT4")
	render := c.submit("--array 1-3", gate("end-{index}")+"; [ {index} != 2 ] || [ -e mended ]")
	encode, poster := c.submit("--array 1-3 --after-each "+render, "true"), c.submit("--after "+render+"_3", "true")
	whole := c.submit("--after-any "+render, "true")
	c.fails(2, words("submit --array 1-4 --after-each "+render+" true"), "give --array 1-3")
	c.open("end-3")
	c.ok("wait", encode+"_3", poster)
	c.open("end-2")
	c.ends(encode+"_2", "cancelled", "dependency", -1)
	c.waitsFor(encode+"_1", "dependency")
	c.waitsFor(whole, "dependency")
	c.open("end-1")
	c.ok("wait", whole)
	c.fails(1, []string{"wait", encode}, "2 succeeded, 1 cancelled")
	equal(t, c.show(encode).Reason.Code, "dependency")
	c.open("mended")
	c.ok("requeue", "--failed", "--mine")
	c.ok("wait", render, encode)
}
