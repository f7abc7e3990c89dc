package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/testsuite/ports"
	"github.com/tessel-scheduler/tessel/testsuite/postgres"
)

// failoverRig is two controllers on one database, each with a node of its own, and a third node that has joined.
// All are on loopback. `make test-failover` runs the tests that use it.
type failoverRig struct {
	t        testing.TB
	database *postgres.Server
	// leader is the one that led when it was last looked for.
	leader, standby, node *cluster
	addresses             map[*cluster]string
}

func needPostgres(t testing.TB) {
	if !postgres.Wanted() {
		skip(t, "needs PostgreSQL; run make test-failover")
	}
	needRoot(t)
}

func (c *cluster) sibling(name string) *cluster {
	other := *c
	other.dir, other.flags = filepath.Join(c.root, name), nil
	return &other
}

func startFailoverRig(t testing.TB) *failoverRig {
	needPostgres(t)
	base := prepare(t)
	p := &failoverRig{t: t, database: postgres.New(t), leader: base.sibling("a"), standby: base.sibling("b"), node: base.sibling("c")}
	p.addresses = map[*cluster]string{p.leader: fmt.Sprint("127.0.0.1:", ports.Free()), p.standby: fmt.Sprint("127.0.0.1:", ports.Free())}
	url := p.database.NewDatabase(t)
	for _, c := range []*cluster{p.leader, p.standby} {
		path := c.dir + ".toml"
		check(t, os.WriteFile(path, fmt.Appendf(nil, "store.url = %q\n[cluster]\nlisten = %q\nadvertise = [%q, %q]\n",
			url, p.addresses[c], p.addresses[p.leader], p.addresses[p.standby]), 0o600))
		c.flags = []string{"--config", path, "--simulate", filepath.Base(c.dir) + "=2xT4"}
		t.Cleanup(func() {
			c.ok("down")
			c.checkNothingLeft()
		})
		c.up()
	}
	t.Cleanup(func() {
		p.node.ok("down", "--cancel")
		p.node.checkNothingLeft()
	})
	p.node.ok(append(words(p.standby.ok("token"))[1:], "--simulate", "c=2xT4")...)
	return p
}

// turns counts the times that a controller has taken the lead.
func (c *cluster) turns() int {
	return strings.Count(c.journal("controller"), "controller is serving")
}

// depose does something to the leader, and waits until the standby has taken over.
func (p *failoverRig) depose(how func(pid int)) {
	p.t.Helper()
	// On a busy machine the lead may have changed hands by itself.
	until(p.t, "the leader is found", func() bool {
		if !listens(p.addresses[p.leader]) {
			p.leader, p.standby = p.standby, p.leader
		}
		return listens(p.addresses[p.leader])
	})
	before := p.standby.turns()
	how(p.leader.pid("controller"))
	until(p.t, "the standby leads", func() bool { return p.standby.turns() > before })
	p.leader, p.standby = p.standby, p.leader
}

// backgroundLoad submits from each machine, and checks at its end that each job that was acknowledged ran once.
type backgroundLoad struct {
	*failoverRig
	stopped atomic.Bool
	senders sync.WaitGroup
	mutex   sync.Mutex
	ids     map[string]string
}

func (p *failoverRig) startLoad() *backgroundLoad {
	l := &backgroundLoad{failoverRig: p, ids: map[string]string{}}
	for _, c := range []*cluster{p.leader, p.standby, p.node} {
		l.senders.Go(func() {
			for n := 0; !l.stopped.Load(); n++ {
				mark := fmt.Sprint(filepath.Base(c.dir), n)
				result := c.as(nobody).run("submit", "-g", "1", "-o", "/dev/null", "--", "sh", "-c", "echo "+mark+" >>ran; sleep 0.1")
				l.mutex.Lock()
				if result.status == 0 {
					l.ids[mark] = strings.TrimSpace(result.stdout)
				}
				l.mutex.Unlock()
				time.Sleep(100 * time.Millisecond) // The pace of the load.
			}
		})
	}
	p.t.Cleanup(l.stop)
	return l
}

func (l *backgroundLoad) stop() {
	l.stopped.Store(true)
	l.senders.Wait()
}

func (l *backgroundLoad) goesOn() {
	l.t.Helper()
	before := len(words(l.node.read("ran")))
	until(l.t, "more jobs run", func() bool { return len(words(l.node.read("ran"))) > before+10 })
}

func (l *backgroundLoad) check() {
	l.stop()
	l.node.as(nobody).ok("wait", "--mine")
	runs, issued := map[string]int{}, map[string]bool{}
	for _, mark := range words(l.node.read("ran")) {
		runs[mark]++
		if runs[mark] > 1 {
			l.t.Errorf("job %s ran twice", mark)
		}
	}
	for mark, id := range l.ids {
		if runs[mark] != 1 || issued[id] {
			l.t.Errorf("job %s, id %s, ran %d times; the id was issued before: %v", mark, id, runs[mark], issued[id])
		}
		issued[id] = true
	}
	for _, j := range decode[[]jobJSON](l.node, "queue", "--all") {
		equal(l.t, j.State, "succeeded")
	}
	l.node.as(nobody).output("-g 2 --nodes 3", "true") // No GPU leaked, and all three nodes follow the leader.
}

func TestFailoverWhenTheLeaderIsKilled(t *testing.T) {
	p := startFailoverRig(t)
	user := p.node.as(nobody)
	long := user.submit("", gate("end"))
	waiter := user.begin(user.command("wait", long))
	l := p.startLoad()
	for range 3 {
		l.goesOn()
		p.depose(p.leader.kill)
		p.standby.up()
	}
	l.goesOn()
	user.open("end")
	waiter.exits(0)
	l.check()
}

func TestFailoverWhenTheLeaderIsFrozen(t *testing.T) {
	p := startFailoverRig(t)
	l := p.startLoad()
	l.goesOn()
	var frozen int
	p.depose(func(pid int) {
		frozen = pid
		check(t, syscall.Kill(pid, syscall.SIGSTOP))
	})
	thaw := sync.OnceFunc(func() { check(t, syscall.Kill(frozen, syscall.SIGCONT)) })
	defer thaw()
	equal(t, p.node.as(nobody).output("--on c", "echo followed"), "followed\n")
	// It wakes with requests in hand and a node still linked, and must act on none of that.
	thaw()
	until(t, "it stands by", func() bool { return !listens(p.addresses[p.standby]) })
	l.goesOn()
	l.check()
}

func TestFailoverWhileTheDatabaseIsAway(t *testing.T) {
	p := startFailoverRig(t)
	user := p.node.as(nobody)
	id := user.submit("-g 1 --on c", gate("end")+"; echo >ended; exit 3")
	user.reach(id, "running")
	p.database.Stop()
	for _, c := range []*cluster{p.leader, p.standby} {
		until(t, "the cause is given", func() bool {
			result := c.run("submit", "--", "true")
			equal(t, result.status, 1)
			return strings.Contains(result.said(), "the database is away")
		})
	}
	user.fails(1, words("submit -- true"), "cannot reach the controller")
	user.open("end")
	user.await("ended")
	p.database.Start(t)
	until(t, "a controller leads", func() bool { return user.run("queue").status == 0 })
	user.ends(id, "failed", "exit", 3)
	equal(t, user.listed("--all"), id)
}

func TestFailoverMoveFromSQLite(t *testing.T) {
	needPostgres(t)
	c := prepare(t, "n=1xT4")
	url := postgres.New(t).NewDatabase(t)
	c.configure("")
	c.start()
	c.output("-g 1", "true")
	running, waiting := c.submit("-g 1", gate("end")), c.submit("-g 1", "true")
	c.reach(running, "running")
	c.fails(1, []string{"store", "move", url}, "already running")
	c.ok("down")
	c.configure(fmt.Sprintf("store.url = %q", url))
	c.fails(1, words("up"), "tessel store move")
	check(t, os.RemoveAll(filepath.Join(c.dir, "run"))) // A restored folder has none.
	c.ok("store", "move", url)
	c.up()
	c.open("end")
	c.ok("wait", running, waiting)
	equal(t, c.submit("", "true"), "4")

	restored := c.sibling("restored")
	check(t, os.MkdirAll(filepath.Join(restored.dir, "state"), 0o700))
	c.ok("backup", filepath.Join(restored.dir, "state", "tessel.db"))
	restored.flags = words("--simulate m=1xT4")
	restored.start()
	equal(t, slices.Equal(words(restored.listed("--all"))[:3], words("1 2 3")), true)
}

// BenchmarkFailover is from the leader's death until a node's user has had a job accepted.
func BenchmarkFailover(b *testing.B) {
	p := startFailoverRig(b)
	var times []float64
	for range 5 {
		var killed time.Time
		p.depose(func(pid int) {
			killed = time.Now()
			p.leader.kill(pid)
		})
		id := p.node.as(nobody).submit("", "true")
		times = append(times, time.Since(killed).Seconds())
		p.standby.up()
		p.node.ok("wait", id)
	}
	b.ReportMetric(median(times), "median-s")
	b.ReportMetric(slices.Max(times), "worst-s")
	b.ReportMetric(0, "ns/op")
}
