package cards_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func TestGrantOpensOnlyTheNodesOfItsDevices(t *testing.T) {
	if os.Geteuid() != 0 && os.Getenv("TESSEL_TEST_REQUIRE_ROOT") == "" {
		t.Skip("needs root")
	}
	// The first card has the minor 1, and the second 0.
	n := newNode(t, "n=2xH100,mig=dynamic")
	check(n.machine.MakeDeviceNodes())
	root, majors := n.machine.Root, must(n.machine.Root.Majors())
	channel := devfs.Node{Path: root.Path("dev/nvidia-caps-imex-channels/channel0"), Number: devfs.Number{Major: majors["nvidia-caps-imex-channels"]}}
	check(channel.Ensure(0o666))
	instance := n.prepare(n.instance("1g.10gb", 0, 1))
	whole, owner := []cards.Access{n.prepare(n.whole(1))}, new(job.UID(1000))
	const shared = "nvidiactl nvidia-modeset nvidia-uvm nvidia-uvm-tools "
	caps := filepath.Base(instance.Caps[0].Path) + " " + filepath.Base(instance.Caps[1].Path)
	for name, test := range map[string]struct {
		grant cards.Grant
		want  string
	}{
		"no GPU":           {cards.Grant{Owner: owner}, ""},
		"the driver alone": {cards.Grant{Driver: true}, shared},
		"a job's GPU":      {cards.Grant{Cards: whole, Driver: true, Owner: owner}, shared + "nvidia0 card1 renderD128 channel0"},
		"a GPU for no job": {cards.Grant{Cards: whole, Driver: true}, shared + "nvidia0 card1 renderD128"},
		"an instance":      {cards.Grant{Cards: []cards.Access{instance}, Driver: true, Owner: owner}, shared + "nvidia1 " + caps},
	} {
		var got []string
		for _, node := range must(test.grant.Nodes(root, majors)) {
			got = append(got, filepath.Base(node.Path))
			if !node.Exists() && !slices.Contains(instance.Caps, node) { // Those are for Prepare to make.
				t.Errorf("%s: %s was not made", name, node.Path)
			}
		}
		if !slices.Equal(got, strings.Fields(test.want)) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestGrantFailsForANodeThatTheSiteHasNotMade(t *testing.T) {
	n := newNode(t, "n=1xT4")
	root := n.machine.Root
	check(os.WriteFile(root.Path("proc/driver/nvidia/params"), []byte("ModifyDeviceFiles: 0\n"), 0o600))
	grant := cards.Grant{Cards: []cards.Access{n.prepare(n.whole(0))}}
	if nodes, err := grant.Nodes(root, must(root.Majors())); err == nil || !strings.Contains(err.Error(), "mknod "+root.Path("dev/nvidia0")) {
		t.Errorf("got %v, %v", nodes, err)
	}
}
