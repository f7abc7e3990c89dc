package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// doctor gives a line for each finding, and checks the status and that each failure has a remedy.
func (c *cluster) doctor(status int) string {
	c.t.Helper()
	return c.findings(status, "doctor")
}

func (c *cluster) findings(status int, args ...string) string {
	c.t.Helper()
	result := c.run(append(args, "--json")...)
	var findings []struct{ Check, Subject, Status, Text, Remedy string }
	if err := json.Unmarshal([]byte(result.stdout), &findings); err != nil || result.status != status {
		c.t.Fatalf("want status %d: %v: %+v", status, err, result)
	}
	var lines strings.Builder
	for _, f := range findings {
		fmt.Fprintln(&lines, f.Status, f.Check, f.Subject+":", f.Text)
		if f.Status == "failed" && f.Remedy == "" {
			c.t.Errorf("no remedy: %+v", f)
		}
	}
	return lines.String()
}

func TestDoctorTriesTheFenceAndEachCard(t *testing.T) {
	needRoot(t)
	c := start(t, "old=2xK80", "cut=1xA100-40,mig=3g.20gb", "new=2xH100,driver=615")
	contains(t, c.doctor(0), "ok controller", "ok node old", "ok fence old: the kernel denied", "ok devices new",
		"ok gpu old:0-1: K80", "cannot measure each instance's utilisation", "watched, not capped")
	contains(t, c.as(nobody).doctor(0), "skipped fence old", "ok driver old", "ok node old")

	card := c.nodes()[0].GPUs[0].DevicePath
	check(t, os.Chmod(card, 0o660))
	c.ok("sim", "fault", "new:1", "lost")
	c.ok("down")
	contains(t, c.doctor(1), "failed controller", "ok fence new", "not every user's jobs may open "+card, "ok gpu new:0", "failed gpu new:1")
}

func TestDoctorNamesAComputeModeThatWouldFailJobs(t *testing.T) {
	c := start(t, "n=3xT4")
	c.ok("sim", "fault", "n:1", "exclusive")
	contains(t, c.doctor(0), "ok gpu n:0", "warning gpu n:1", "takes no shards", "ok gpu n:2")
	c.ok("sim", "fault", "n:1", "clear")
	c.ok("sim", "fault", "n:2", "prohibited")
	contains(t, c.doctor(1), "ok gpu n:0-1", "failed gpu n:2: its compute mode is prohibited")
}

func TestDoctorNeedsNeitherRootNorAnInstance(t *testing.T) {
	c := prepare(t).rootless()
	c.env = append(c.env, "LD_LIBRARY_PATH="+filepath.Join(bin, "MISMATCH"))
	contains(t, c.doctor(1), "warning controller", "skipped fence", "failed driver", "differ in version")
	if _, err := os.Stat(c.dir); err == nil {
		t.Error("it made an instance")
	}
}

func TestConfigShowGivesWhatIsInEffect(t *testing.T) {
	c := prepare(t, "n=1xT4")
	c.configure("[scheduler]\nreservations = 3\n")
	c.start()
	c.ok("policy", "set", "age=7")
	shown := c.ok("config", "show")
	contains(t, shown, "reservations = 3\n", "age = 7\n", "shards_per_gpu = 8\n")
	c.write("shown.toml", shown)
	c.ok("config", "check", "shown.toml")
}
