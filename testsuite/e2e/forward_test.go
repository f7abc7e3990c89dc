package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestNetworkForwardReachesTheJobsPortForItsOwnerAlone(t *testing.T) {
	n := startNetwork(t, "")
	node, login := n.node("n1"), n.login()
	inNetwork := []string{"nsenter", "--net=/run/netns/" + login.namespace, "setpriv", "--clear-groups"}
	as := func(uid int, line ...string) []string {
		return append(append(inNetwork[:4:4], fmt.Sprint("--reuid=", uid), fmt.Sprint("--regid=", uid)), line...)
	}
	owner := login.as(author)
	id := owner.submit("-g 1 --on n1 --hold", "echo $TESSEL_PORT >port; exec socat -t 60 TCP-LISTEN:$TESSEL_PORT,bind=127.0.0.1,fork,reuseaddr EXEC:'wc -c'")
	login.as(editor).fails(2, words("forward "+id), "only its owner")
	forward := login.begin(login.program(as(60001, "tessel", "forward", id)...))
	forward.shows("Waiting")
	owner.ok("release", id)
	port := node.files().await("port")
	equal(t, fmt.Sprint(owner.reach(id, "running").Port), port)
	forward.shows("http://127.0.0.1:" + port + "/")
	ask := func(uid int) string {
		return finish(login.program(as(uid, "sh", "-c", "head -c 3000000 /dev/zero | socat -t 60 - TCP:127.0.0.1:"+port)...)).stdout
	}
	until(t, "the server answers", func() bool { return strings.TrimSpace(ask(60001)) == "3000000" })
	equal(t, ask(60002), "")
	forward.shows("refused a connection from another user")
	// Its next attempt has another port.
	owner.ok("requeue", id)
	until(t, "it answers again", func() bool { return len(owner.show(id).Attempts) == 2 && ask(60001) != "" })
	owner.ok("cancel", id)
	forward.exits(0, "ended: cancelled")
}

func TestRealClientJupyterThroughForward(t *testing.T) {
	c, environment := startForClients(t, "n=1xT4")
	id := c.submit("-g 1", "PATH="+environment+"/bin:$PATH exec jupyter server --allow-root --no-browser --ip 127.0.0.1 --port $TESSEL_PORT --IdentityProvider.token=open")
	forward := c.begin(c.command("forward", id))
	forward.shows("/\n")
	c.env = append(c.env, "ADDRESS="+strings.TrimSpace(forward.stdout.String()))
	contains(t, c.python(environment, "jupyter_kernel.py"), "the kernel is in job "+id+" with 1 GPU")
}
