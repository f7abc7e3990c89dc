package snapshot

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// lab is a work tree two folders down, so that all of what is mirrored is the test's own.
type lab struct {
	*testing.T
	root string
}

func newLab(t *testing.T, setUp string) *lab {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	l := &lab{t, filepath.Join(top, "home", "code")}
	l.shell(top, "mkdir -p home/code; cd home/code; git init -q .; "+setUp)
	return l
}

func (l *lab) shell(folder, text string) string {
	l.Helper()
	command := exec.Command("sh", "-ec", text)
	command.Dir = folder
	out, err := command.CombinedOutput()
	if err != nil {
		l.Fatalf("%s: %v: %s", text, err, out)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

func (l *lab) expect(text, want string) {
	l.Helper()
	if got := l.shell(l.root, text); got != want {
		l.Errorf("%s: got %q, want %q", text, got, want)
	}
}

func (l *lab) take() job.Snapshot {
	l.Helper()
	taken, err := Take(l.root)
	if err != nil {
		l.Fatal(err)
	}
	return taken.Snapshot
}

// begin runs some shell text in a new working copy.
func (l *lab) begin(s job.Snapshot, number job.Number, attempt job.AttemptNumber, text string) (*Run, string) {
	l.Helper()
	r := &Run{s, job.AttemptID{Job: job.ID{Number: number}, Number: attempt}}
	if err := r.Join("n", true, s.WorkingCopy(r.Attempt)); err != nil {
		l.Fatal(err)
	}
	return r, l.shell(s.WorkingCopy(r.Attempt), text)
}

func TestIdenticalFilesAreStoredOnceAndEveryEditIsSeen(t *testing.T) {
	l := newLab(t, "echo same >a; echo same >'b c'; mkdir inner; cd inner; git init -q .; echo nested >d; ln -s ../a link")
	first := l.take()
	l.expect("ls .git/tessel-*/objects | wc -l", "2")
	if l.take() != first {
		t.Error("an unchanged tree has a new snapshot")
	}
	l.expect("cp -p a old; echo SAME >a; touch -r old a; rm old inner/d", "")
	if _, seen := l.begin(l.take(), 1, 1, "cat a"); seen != "SAME" {
		t.Errorf("got %q", seen)
	}
	if _, seen := l.begin(first, 2, 1, "cat a inner/d inner/link"); seen != "same nested same" {
		t.Errorf("got %q", seen)
	}
}

func TestCheckpointsThatAJobRotatesOrReplaces(t *testing.T) {
	l := newLab(t, "printf '*.pt\\nout\\n' >.gitignore; echo 1 >last.pt; mkdir out; echo 1 >out/best; echo 1 >out/other; touch -d yesterday last.pt out/*")
	r, _ := l.begin(l.take(), 1, 1, "mv last.pt previous.pt; echo 2 >last.pt; rm -rf out; mkdir out; echo 2 >out/best")
	if notes := r.Leave("n"); notes != nil {
		t.Error(notes)
	}
	l.expect("cat previous.pt last.pt out/best out/other; find . -type l; ls .git/tessel-*/runs", "1 2 2 1")
}

func TestTwoJobsThatWriteOneFileBothKeepIt(t *testing.T) {
	l := newLab(t, "touch code")
	s := l.take()
	first, _ := l.begin(s, 1, 1, "mkdir logs")
	second, _ := l.begin(s, 2, 1, "mkdir logs; echo 2 >logs/all.csv; echo 2 >logs/2; touch -d tomorrow logs/all.csv")
	l.shell(s.WorkingCopy(first.Attempt), "echo 1 >logs/all.csv")
	second.Leave("n")
	first.Leave("n")
	l.expect("grep . logs/*", "logs/2:2 logs/all.csv:2 logs/all.job1.csv:1")
}

func TestResultsWaitForTheLastNodeAndOutliveALostOne(t *testing.T) {
	l := newLab(t, "touch code")
	s := l.take()
	r, _ := l.begin(s, 1, 1, "echo saved >checkpoint")
	if err := r.Join("lost", false, r.WorkingCopy(r.Attempt)); err != nil {
		t.Fatal(err)
	}
	r.Leave("n")
	l.expect("ls", "code")
	if _, seen := l.begin(s, 1, 2, "cat checkpoint"); seen != "saved" {
		t.Errorf("the next attempt got %q", seen)
	}
}

func TestTidyKeepsWhatIsNeededAndNoResultGoes(t *testing.T) {
	l := newLab(t, "echo 1 >code")
	var all []job.Snapshot
	for _, version := range []string{"unused", "waits", "lost", "recent"} {
		l.expect("echo "+version+" >code", "")
		all = append(all, l.take())
	}
	lost, _ := l.begin(all[2], 3, 1, "echo result >kept")
	for _, path := range []string{lost.path(runFile), lost.store().manifestPath(all[0].ID), lost.store().manifestPath(all[1].ID), lost.store().manifestPath(all[2].ID)} {
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-2*job.Day)); err != nil {
			t.Fatal(err)
		}
	}
	if err := Tidy(all[0].Store, job.Day, func() (map[job.Hash][]job.Number, error) { return map[job.Hash][]job.Number{all[1].ID: {2}}, nil }); err != nil {
		t.Fatal(err)
	}
	l.expect("cat kept; cat .git/tessel-*/objects/* | sort; ls .git/tessel-*/runs", "result recent waits")
}

func TestEveryFileIsListedWhileTheProgramIsBusy(t *testing.T) {
	const files = 2000
	l := newLab(t, fmt.Sprintf("seq -f a-file-with-a-rather-long-name-%%g %d | xargs touch", files))
	// Goroutines that never block delay any other that would read git's output.
	var done atomic.Bool
	defer done.Store(true)
	for range 4 * runtime.GOMAXPROCS(0) {
		go func() {
			for !done.Load() {
				continue
			}
		}()
	}
	for range 10 {
		if paths, err := listFiles(l.root); err != nil || len(paths) != files {
			t.Fatalf("got %d of %d files, and %v", len(paths), files, err)
		}
	}
}

func TestDaemonThatGitLeavesHoldsNothingUp(t *testing.T) {
	l := newLab(t, "mkfifo ../stay")
	defer l.shell(l.root, "echo >../stay")
	out, err := git(t.Context(), l.root, "-c", "alias.daemonize=!cat ../stay & echo done", "daemonize")
	if out != "done\n" || err != nil {
		t.Errorf("got %q and %v", out, err)
	}
}
