package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

type chatPost struct {
	Text, Event, At, Job, Node, GPU string
	Count                           int
}

// chat is a webhook that keeps what it is sent.
type chat struct {
	t testing.TB
	// failing makes it answer with an error, and refused counts those answers.
	failing atomic.Bool
	refused atomic.Int32
	// answering is held by a test that wants posts to be kept, and not yet answered.
	answering sync.RWMutex
	mutex     sync.Mutex
	posts     []chatPost
}

// newChat gives the [notify] table that leads to it.
func newChat(t testing.TB) (h *chat, config string) {
	h = &chat{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		var post chatPost
		if h.failing.Load() || json.NewDecoder(request.Body).Decode(&post) != nil {
			h.refused.Add(1)
			response.WriteHeader(http.StatusBadGateway)
			return
		}
		h.mutex.Lock()
		h.posts = append(h.posts, post)
		h.mutex.Unlock()
		h.answering.RLock()
		defer h.answering.RUnlock()
	}))
	t.Cleanup(server.Close)
	return h, fmt.Sprintf("[notify]\nwebhook = '%s/hooks/hush'\n", server.URL)
}

// holdAnswers keeps each sender waiting until release is called, or the test ends.
func (h *chat) holdAnswers() (release func()) {
	h.answering.Lock()
	release = sync.OnceFunc(h.answering.Unlock)
	h.t.Cleanup(release)
	return release
}

func (h *chat) about(event string) []chatPost {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(h.posts), func(post chatPost) bool { return post.Event != event })
}

// await gives the first post of a kind that has some text.
func (h *chat) await(event, text string) (found chatPost) {
	h.t.Helper()
	until(h.t, fmt.Sprintf("a post of %s with %q", event, text), func() bool {
		return slices.ContainsFunc(h.about(event), func(post chatPost) bool {
			found = post
			return strings.Contains(post.Text, text)
		})
	})
	return found
}

func TestOperatorsHearOfCardsAndNodesOnce(t *testing.T) {
	c := prepare(t, "a=2xT4", "b=1xT4")
	h, config := newChat(t)
	c.configure(config)
	c.start()
	c.ok("sim", "fault", "a:1", "xid=79")
	equal(t, h.await("gpu_down", "79").GPU, "a:1")
	c.ok("sim", "fault", "b", "reboot-needed")
	equal(t, h.await("node_down", "Node b is down").Node, "b")
	// A crash may repeat the latest post. Posts go one at a time, so this one shows that those before it are done with.
	c.ok("sim", "fault", "a:0", "xid=79")
	h.await("gpu_down", "a:0")
	c.crash("controller")
	c.up()
	c.ok("sim", "fault", "a:1", "clear")
	c.run("resume", "a:1")
	h.await("gpu_up", "a:1")
	equal(t, len(slices.DeleteFunc(h.about("gpu_down"), func(post chatPost) bool { return post.GPU != "a:1" })), 1)
	equal(t, len(h.about("node_down")), 1)
	contains(t, c.ok("events", "--node", "a"), "gpu_down", "gpu_up")
	equal(t, strings.Contains(c.ok("events", "--node", "a"), "node_down"), false)
	c.fails(2, words("events --node c"), "no node named c")
	equal(t, strings.Contains(c.ok("config", "show"), "hush"), false)
}

func TestPostThatIsUnderWayIsRepeatedAfterACrashAndNotAfterAStop(t *testing.T) {
	c := prepare(t, "n=1xT4")
	h, config := newChat(t)
	c.configure(config)
	c.start()
	postsAbout := func(id string) []chatPost {
		return slices.DeleteFunc(h.about("ended"), func(post chatPost) bool { return post.Job != id })
	}
	release := h.holdAnswers()
	crashed := c.submit("--notify end --name crashed", "true")
	first := h.await("ended", "crashed")
	c.crash("controller")
	c.up()
	until(t, "it is posted again", func() bool { return len(postsAbout(crashed)) == 2 })
	equal(t, postsAbout(crashed)[1], first)

	controller := c.pid("controller")
	check(t, syscall.Kill(controller, syscall.SIGTERM))
	until(t, "the controller is stopping", func() bool { return strings.Contains(c.journal("controller"), "controller is stopping") })
	release()
	until(t, "the controller has stopped", func() bool { return !alive(controller) })
	c.up()
	c.submit("--notify end --name later", "true")
	h.await("ended", "later")
	equal(t, len(postsAbout(crashed)), 2)
}

func TestMessagesOutlastAFailingChatAndARestartAndComeGrouped(t *testing.T) {
	const jobs = 15
	c := prepare(t, "n=1xT4")
	h, config := newChat(t)
	h.failing.Store(true)
	c.configure(config)
	c.start()
	var ids []string
	for range jobs {
		ids = append(ids, c.submit("--notify end", "true"))
	}
	c.ok(append([]string{"wait"}, ids...)...)
	until(t, "it has tried again", func() bool { return h.refused.Load() > 1 })
	c.crash("controller")
	// The old chat could still be reading the dead controller's last try.
	h, config = newChat(t)
	c.configure(config)
	c.up()
	equal(t, h.await("ended", "15 events").Count, jobs)
	equal(t, len(h.about("ended")), 1)
}

func TestPostAboutAJobHasNoMentionAndNothingPrivate(t *testing.T) {
	c := prepare(t, "n=1xT4")
	h, config := newChat(t)
	c.configure(config)
	c.start()
	c.ok("submit", "--notify", "fail", "--name", "@channel <!here> `[a](b)", "--env", "TOKEN=private", "--", "./private-program", "private-argument")
	post := h.await("ended", "failed")
	for _, unwanted := range []string{"@channel", "<!here>", "](", "private", c.work} {
		if strings.Contains(post.Text, unwanted) {
			t.Errorf("%q is in %q", unwanted, post.Text)
		}
	}
	array := c.submit("--array 1-4 --notify start,end", "true")
	equal(t, h.await("ended", "succeeded").Job, array)
	equal(t, len(h.about("started")), 1)
	equal(t, len(h.about("ended")), 2)
}
