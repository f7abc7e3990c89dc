package server

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/alert"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// emptyStore accepts every write and has no history, which is enough for jobs that are live.
// The scheduler may not import the real store.
type emptyStore struct{ controller.Store }

func (emptyStore) TakeOver(context.Context, time.Time) (*controller.Saved, error) {
	return &controller.Saved{Epoch: 1}, nil
}
func (emptyStore) Commit(context.Context, *controller.Batch) error              { return nil }
func (emptyStore) AlertRecipients(context.Context) ([]alert.Recipient, error)   { return nil, nil }
func (emptyStore) Expire(context.Context, time.Time) error                      { return nil }
func (emptyStore) Job(context.Context, job.ID) (*job.Job, error)                { return nil, nil }
func (emptyStore) JobWithKey(context.Context, job.UID, job.Key) (job.ID, error) { return job.ID{}, nil }
func (emptyStore) BlobBytes(context.Context, job.UID) (inventory.Bytes, error)  { return 0, nil }

// Blob gives an empty JSON object, which is a valid command.
func (emptyStore) Blob(context.Context, job.UID, job.Hash) ([]byte, bool, error) {
	return []byte("{}"), true, nil
}

type emptyLedger struct{ controller.Ledger }

func (emptyLedger) Warm(context.Context, time.Time) error { return nil }

// serve runs a controller on a socket of its own until the test ends.
func serve(t *testing.T) api.Endpoint {
	t.Helper()
	endpoint := api.Endpoint{Socket: filepath.Join(t.TempDir(), "controller.sock")}
	listener, err := socket.Listen(endpoint.Socket, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	options := controller.Options{
		Store: emptyStore{}, Ledger: emptyLedger{}, Policy: policy.Default(), Allowance: controller.DefaultAllowance(), Log: zap.NewNop(),
	}
	stopped := make(chan error, 1)
	go func() {
		stopped <- Serve(t.Context(), func() (*net.UnixListener, error) { return listener, nil }, options, testAccess())
	}()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return endpoint
}

func openLink(t *testing.T, endpoint api.Endpoint, first link.Message) *api.Link {
	t.Helper()
	nodeLink, err := api.NewNodeClient(endpoint).Link(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if err := nodeLink.Send(first); err != nil {
		t.Fatal(err)
	}
	return nodeLink
}

func reportOf(name inventory.NodeName) link.Message {
	hardware := inventory.Hardware{CPUs: 8 * inventory.OneCPU, Memory: 64 * inventory.GiB}
	return link.Message{Report: &link.Report{Node: link.Node{Name: name, Incarnation: "first", Fence: link.FenceHard, Hardware: hardware}}}
}

func awaitNode(t *testing.T, client *api.Client, connected bool) {
	t.Helper()
	for range time.Tick(time.Millisecond) {
		nodes, err := client.Nodes(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if len(nodes) == 1 && nodes[0].Connected == connected {
			return
		}
	}
}

func submission(name string) *api.Submission {
	return &api.Submission{
		Request: job.Request{Name: name, Nodes: 1}, Files: job.Files{Folder: "/"},
		Program: job.Program{Command: job.Command{Args: []job.Raw{"true"}}},
	}
}

func TestSubmittedJobReachesItsNodeAsTheCallersOwn(t *testing.T) {
	endpoint := serve(t)
	client, nodeLink := api.NewClient(endpoint), openLink(t, endpoint, reportOf("a"))
	awaitNode(t, client, true)
	id, err := client.Submit(t.Context(), submission("train"))
	if err != nil {
		t.Fatal(err)
	}
	var order link.Order
	for order.Start == nil {
		order, err = nodeLink.Receive()
		if err != nil {
			t.Fatal(err)
		}
	}
	if start := order.Start; start.Attempt.Job != id || int(start.Owner.UID) != os.Geteuid() || start.Request.Name != "train" {
		t.Errorf("got %+v", start)
	}
}

func TestOneRefusedJobOfACallLeavesTheOthersSubmitted(t *testing.T) {
	endpoint := serve(t)
	client := api.NewClient(endpoint)
	openLink(t, endpoint, reportOf("a"))
	awaitNode(t, client, true)
	urgent := submission("urgent")
	urgent.Request.Now = true
	receipts, err := client.SubmitJobs(t.Context(), []*api.Submission{submission("first"), urgent, submission("last")})
	if err != nil || len(receipts) != 3 {
		t.Fatalf("got %+v and %v", receipts, err)
	}
	for i, want := range []job.Number{1, 0, 2} {
		if receipts[i].ID.Number != want {
			t.Errorf("job %d of the call got %+v", i+1, receipts[i])
		}
	}
}

func TestClientCanTellARefusalFromAJobThatIsNotThere(t *testing.T) {
	client := api.NewClient(serve(t))
	if _, err := client.Job(t.Context(), job.ID{Number: 7}); !errors.Is(err, api.ErrNotFound) {
		t.Errorf("an unknown job gave %v", err)
	}
	if _, err := client.Submit(t.Context(), &api.Submission{}); !errors.Is(err, api.ErrRefused) || errors.Is(err, api.ErrNotFound) {
		t.Errorf("an empty submission gave %v", err)
	}
}

func TestLinkMustOpenWithAValidReport(t *testing.T) {
	endpoint := serve(t)
	for want, first := range map[string]link.Message{
		"must open with a report": {Status: &link.Status{}},
		"must have CPUs":          {Report: &link.Report{Node: link.Node{Name: "a"}}},
	} {
		if _, err := openLink(t, endpoint, first).Receive(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNodeThatReportsAsAnotherIsDisconnected(t *testing.T) {
	endpoint := serve(t)
	client, nodeLink := api.NewClient(endpoint), openLink(t, endpoint, reportOf("a"))
	awaitNode(t, client, true)
	if err := nodeLink.Send(reportOf("b")); err != nil {
		t.Fatal(err)
	}
	awaitNode(t, client, false)
}
