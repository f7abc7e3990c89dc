package selftest

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// describeMachine has what a bug report needs, and no path or user's name.
func (t *test) describeMachine() string {
	version := "(devel)"
	if build, known := debug.ReadBuildInfo(); known {
		version = cmp.Or(build.Main.Version, version)
	}
	var kernel unix.Utsname
	_ = unix.Uname(&kernel) // It cannot fail.
	parts := []string{
		"Tessel " + version, fmt.Sprintf("Linux %s on %s", unix.ByteSliceToString(kernel.Release[:]), runtime.GOARCH),
		"cgroups " + cmp.Or(t.Cgroups, "unused"), string(t.Node.Fence) + " fence", "driver " + cmp.Or(t.Node.Driver, "unknown"),
	}
	var products []string
	counts := map[string]int{}
	for _, card := range t.Cards {
		counts[card.Product]++
		if counts[card.Product] == 1 {
			products = append(products, card.Product)
		}
	}
	for _, product := range products {
		parts = append(parts, fmt.Sprintf("%d x %s", counts[product], product))
	}
	if t.Node.Simulated {
		parts = append(parts, "simulated GPUs")
	}
	return strings.Join(parts, ", ")
}

func (t *test) checkInventory() {
	machine := t.describeMachine()
	differences, err := t.compareWithSMI()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		t.add(checkInventory, t.name(), finding.Skipped, machine+"; there is no nvidia-smi to compare with", "install the driver's utilities")
	case err != nil:
		t.add(checkInventory, t.name(), finding.Failed, machine+"; "+err.Error(), "run `sudo tessel doctor` on the node")
	case len(differences) > 0:
		t.add(checkInventory, t.name(), finding.Failed, machine+"; "+strings.Join(differences, "; "),
			"run `tessel down` and `tessel up` on the node, which leaves jobs running; if the difference stays, report it as a bug")
	default:
		t.add(checkInventory, t.name(), finding.OK, fmt.Sprintf("%s; nvidia-smi lists the same %s", machine, job.Count(len(t.Cards), "GPU")), "")
	}
}

// smiTimeout allows for a machine that must wake all its cards first.
const smiTimeout = time.Minute

func (t *test) runSMI(args ...string) ([]byte, error) {
	var output bytes.Buffer
	smi := t.SMI(args...)
	smi.Stdout, smi.Stderr = &output, &output
	if err := smi.Start(); err != nil {
		return nil, err
	}
	ended := make(chan error, 1)
	go func() { ended <- smi.Wait() }()
	select {
	case err := <-ended:
		if err != nil {
			return nil, fmt.Errorf("nvidia-smi failed: %w: %.300s", err, bytes.TrimSpace(output.Bytes()))
		}
		return output.Bytes(), nil
	case <-time.After(smiTimeout):
	case <-t.ctx.Done():
	}
	_ = smi.Process.Kill() // One that is stuck in the driver is reaped whenever it goes.
	return nil, errors.New("nvidia-smi does not answer")
}

// smiRow is a GPU as nvidia-smi lists it.
type smiRow struct{ index, uuid, name, totalMiB, driver string }

func (t *test) compareWithSMI() (differences []string, err error) {
	table, err := t.runSMI("--query-gpu=index,uuid,name,memory.total,driver_version", "--format=csv,noheader,nounits")
	if err != nil {
		return nil, err
	}
	listing, err := t.runSMI("-L")
	if err != nil {
		return nil, err
	}
	reader := csv.NewReader(bytes.NewReader(table))
	reader.TrimLeadingSpace, reader.FieldsPerRecord = true, -1
	records, err := reader.ReadAll()
	if err != nil {
		return nil, fmt.Errorf("cannot read nvidia-smi's list: %w", err)
	}
	rows := map[inventory.UUID]smiRow{}
	for _, fields := range records {
		if len(fields) != 5 || !strings.HasPrefix(fields[1], "GPU-") { // It prints warnings among its rows.
			continue
		}
		row := smiRow{fields[0], fields[1], fields[2], fields[3], fields[4]}
		rows[inventory.UUID(row.uuid)] = row
		if t.Node.Hardware.Find(inventory.UUID(row.uuid)) < 0 {
			differences = append(differences, fmt.Sprintf("only nvidia-smi lists its GPU %s, %s", row.index, row.name))
		}
	}
	instances := 0
	for i := range t.Cards {
		card := &t.Cards[i]
		if t.Node.Hardware.GPUs[t.Node.Hardware.Find(card.UUID)].Unreachable {
			continue // The cuda check reports a missing card, with its remedy.
		}
		differences = append(differences, t.compareCard(card, rows[card.UUID])...)
		if card.MIG == nil {
			continue
		}
		instances += len(card.MIG.Instances)
		for _, instance := range card.MIG.Instances {
			if !bytes.Contains(listing, []byte(instance.UUID)) && !card.MIG.Dynamic {
				differences = append(differences, fmt.Sprintf("only Tessel lists the %s instance of GPU %d", instance.Profile, card.Index))
			}
		}
	}
	// Jobs may be changing a dynamic card's instances at this moment.
	dynamic := slices.ContainsFunc(t.Cards, func(card nvml.Card) bool { return card.MIG != nil && card.MIG.Dynamic })
	if listed := bytes.Count(listing, []byte("(UUID: MIG-")); listed != instances && !dynamic {
		differences = append(differences, fmt.Sprintf("Tessel lists %s, and nvidia-smi %d", job.Count(instances, "MIG instance"), listed))
	}
	return differences, nil
}

func (t *test) compareCard(card *nvml.Card, row smiRow) (differences []string) {
	if row == (smiRow{}) {
		return []string{fmt.Sprintf("only Tessel lists GPU %d, %s", card.Index, card.Product)}
	}
	differ := func(what, own, theirs string) {
		differences = append(differences, fmt.Sprintf("the %s of GPU %d is %s, but nvidia-smi says %s", what, card.Index, own, theirs))
	}
	if index := strconv.Itoa(card.Index); index != row.index {
		differ("index", index, row.index)
	}
	if card.Product != row.name {
		differ("name", card.Product, row.name)
	}
	if t.Node.Driver != "" && t.Node.Driver != row.driver {
		differ("driver", t.Node.Driver, row.driver)
	}
	// Tessel gives what jobs can use, which leaves out the driver's reserve. That is at most an eighth, where ECC takes its share.
	if mebibytes, err := strconv.ParseInt(row.totalMiB, 10, 64); err == nil && !card.Unified {
		if total := inventory.Bytes(mebibytes) * inventory.MiB; card.Memory > total+inventory.MiB || card.Memory < total-total/8 {
			differ("memory", card.Memory.String(), total.String())
		}
	}
	return differences
}
