package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const commitAll = "git init -q .; git add -A; git -c user.name=t -c user.email=t@example.org commit -qm first"

func (c *cluster) noWorkingCopyIsLeft() {
	c.t.Helper()
	equal(c.t, c.shell("ls -A .git/tessel-*/runs"), "")
}

func TestSnapshotRunsOldCodeOnLiveDataAndItsResultsComeHome(t *testing.T) {
	c := start(t, "a=1xT4", "b=1xT4")
	c.shell(`mkdir -p code data ../beside; echo 'echo old' >code/model.sh; echo 'echo gone' >code/gone.sh; printf 'data\nresults\n' >.gitignore; ` + commitAll + `
		echo 'echo untracked' >extra.sh
		cat >job.sh <<'END'
#!/bin/sh
#SBATCH -N2
#TESSEL -g 0 --snapshot
cd $SLURM_SUBMIT_DIR
srun sh code/model.sh; sh "$1"; sh code/gone.sh; sh extra.sh; cat data/set ../beside/set; ls *.sh
mkdir results; echo 1 >results/final; ln -s $PWD/results/final results/latest; echo 2 >data/live; echo 3 >code/plot; echo 4 >../beside.out
END`)
	id := strings.TrimSpace(c.ok("submit", "--hold", "job.sh", filepath.Join(c.work, "code/model.sh")))
	child := c.submit("--after "+id, "cat results/latest data/live code/plot ../beside.out")
	c.shell("echo 'echo new' >code/model.sh; rm code/gone.sh; git clean -qfdx; mkdir data; echo data >data/set; echo beside >../beside/set; touch later.sh")
	c.ok("release", id)
	c.ok("wait", child)
	equal(t, c.ok("logs", id), "old\nold\nold\ngone\nuntracked\ndata\nbeside\nextra.sh\njob.sh\n")
	equal(t, c.ok("logs", child), "1\n2\n3\n4\n")
	equal(t, c.read("code/model.sh")+c.read("code/gone.sh"), "echo new\n")
	equal(t, must(os.Stat(must(filepath.Glob(c.work + "/.git/tessel-*"))[0])).Mode().Perm(), 0o700)
	c.noWorkingCopyIsLeft()
}

func TestJobWithASnapshotResumesFromWhatItWrote(t *testing.T) {
	c := start(t, "n=1xT4")
	c.shell("echo 0 >count; echo mine >notes; " + commitAll)
	id := c.submit("--snapshot", `echo $(($(cat count) + 1)) >count.new; mv count.new count; echo job >>notes; echo >up.$TESSEL_ATTEMPT; echo >../up.$TESSEL_ATTEMPT
		echo up; `+gate(filepath.Join(c.work, "end")))
	until(t, "it has written", func() bool { return c.read("tessel-1.out") == "up\n" })
	c.write("notes", "edited\n")
	c.ok("requeue", id)
	until(t, "it has written again", func() bool { return strings.Count(c.read("tessel-1.out"), "up\n") == 2 })
	c.crash("shim-n")
	c.open("end")
	c.up()
	c.ok("wait", id)
	equal(t, c.read("count")+c.read("notes")+c.read("notes.job1")+c.read("up.2"), "2\nedited\nmine\njob\njob\n\n")
	contains(t, c.ok("logs", id), "job's are beside them: notes.job1")
	c.noWorkingCopyIsLeft()
}

func TestJobThatASnapshotsJobSubmitsHasTheSameCode(t *testing.T) {
	c := start(t, "n=1xT4")
	c.shell("echo 'echo old >result' >model.sh; " + commitAll)
	id := c.submit("--hold --snapshot", "tessel submit --after $TESSEL_JOB_ID -- sh $PWD/model.sh")
	c.write("model.sh", "echo new >result")
	c.ok("release", id)
	c.ok("wait", id)
	c.ok("wait", "2")
	equal(t, c.read("result"), "old\n")
	c.ok("resubmit", "2", "--wait", "--snapshot")
	equal(t, c.read("result"), "new\n")
}

func TestSnapshotIsRefusedWithTheCause(t *testing.T) {
	c := start(t, "n=1xT4")
	c.fails(2, words("submit --snapshot true"), "git init")
	c.shell("git init -q .; truncate -s 400M weights.pt; truncate -s 200M data.bin")
	c.fails(2, words("submit --snapshot true"), "weights.pt (400M), data.bin (200M)", ".gitignore")
	c.shell("rm weights.pt data.bin")
	id := c.submit("--snapshot --hold", "true")
	c.shell("rm -r .git/tessel-*")
	c.ok("release", id)
	contains(t, c.reach(id, "failed").Reason.Text, "it has been deleted")
}

func TestEveryJobRecordsItsCommit(t *testing.T) {
	needRoot(t)
	c := start(t, "n=1xT4")
	equal(t, c.show(c.submit("", "true")).Git, nil)
	commit := strings.TrimSpace(c.shell("echo >code; " + commitAll + "; touch tessel-9.out; git rev-parse HEAD"))
	id := c.submit("--hold", "true")
	equal(t, c.show(id).Git.Commit, commit)
	equal(t, c.as(nobody).show(id).Git, nil)
	// On a busy machine git may be too slow to say.
	until(t, "the tree is seen to be clean", func() bool { return strings.Contains(c.ok("show", c.submit("--hold", "true")), "with no changes") })
	c.write("code", "changed")
	until(t, "the tree is seen to be dirty", func() bool { return c.show(c.submit("--hold", "true")).Git.Dirty })
}

func TestWholePathsInASweepOrAVariableLeadIntoTheSnapshot(t *testing.T) {
	c := start(t, "n=1xT4")
	code := filepath.Join(c.work, "code.sh")
	c.shell("echo 'echo old' >code.sh; echo sh " + code + " >commands; " + commitAll)
	ids := words(c.shell(strings.ReplaceAll(`submit="tessel submit --hold --snapshot -o ../out"
		$submit.1 --each-line commands; $submit.2 --grid f=CODE -- sh {f}; $submit.3 --env F=CODE -- sh -c 'sh $F'`, "CODE", code)))
	c.write("code.sh", "echo new\n")
	c.ok(append([]string{"release"}, ids...)...)
	c.ok(append([]string{"wait"}, ids...)...)
	equal(t, c.shell("cat ../out.*"), "old\nold\nold\n")
}

func TestEveryNodeOfAJobWaitsForALargeSnapshot(t *testing.T) {
	c := start(t, "a=1xT4", "b=1xT4")
	c.shell("mkdir many; cd many; seq 2000 | xargs touch; cd ..; " + commitAll)
	c.ok("submit", "--wait", "--snapshot", "--nodes", "2", "--each-node", "--", "test", "-f", "many/2000")
}

func TestAttemptsGoOnFromACheckpointThatWasKeptApart(t *testing.T) {
	c := start(t, "n=1xT4")
	c.shell("echo 0 >count; " + commitAll)
	id := c.submit("--snapshot --hold --retries 2", "echo $(($(cat count) + 1)) >count.new; mv count.new count; test $TESSEL_ATTEMPT = 3")
	c.write("count", "edited\n")
	c.ok("release", id)
	c.ok("wait", id)
	equal(t, c.shell("grep . count*"), "count:edited\ncount.job1:3\n")
	c.noWorkingCopyIsLeft()
}
