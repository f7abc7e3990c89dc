package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The CLI's JSON, read as a user's script would read it.

type reasonJSON struct {
	Code, Text string
	BlockedBy  []string `json:"blocked_by"`
}

type jobJSON struct {
	ID, Name, State string
	Reason          reasonJSON
	ExitCode        *int      `json:"exit_code"`
	StartedAt       time.Time `json:"started_at"`
	EndedAt         time.Time `json:"ended_at"`
	ExpectedStart   time.Time `json:"expected_start"`
	Command         []string
	Queue           string
	Members         tallyJSON
	Parameters      map[string]string
	Port            int
	Git             *struct {
		Commit string
		Dirty  bool
	}
	Diagnosis, Advice *struct{ Cause, Text, Command string }
	RetriesUsed       int `json:"retries_used"`
	Attempts          []struct {
		Reason  reasonJSON
		Nodes   []string
		Notes   []string
		Steps   []stepJSON
		Devices []struct {
			UUID, Kind  string
			Memory      int64 `json:"memory_bytes"`
			Index       int
			MemoryLimit string `json:"memory_limit"`
		}
	}
}

type stepJSON struct {
	ID, Name, State string
	ExitCode        *int `json:"exit_code"`
	Nodes           []string
	GPUs            int
}

type tallyJSON struct{ Waiting, Running, Succeeded, Failed, Cancelled int }

// history is why each attempt ended.
func (j jobJSON) history() string {
	var codes []string
	for _, attempt := range j.Attempts {
		codes = append(codes, attempt.Reason.Code)
	}
	return strings.TrimSpace(strings.Join(codes, " "))
}

func (j jobJSON) gpus() (uuids []string) {
	for _, device := range j.Attempts[len(j.Attempts)-1].Devices {
		uuids = append(uuids, device.UUID)
	}
	return uuids
}

type gpuJSON struct {
	UUID, Model, State, Reason, Architecture string
	Memory                                   int64  `json:"memory_bytes"`
	DevicePath                               string `json:"device_path"`
	Jobs                                     []string
	Temperature                              *int `json:"temperature_c"`
	Errors                                   int
	Outsiders                                []outsiderJSON `json:"outside_processes"`
	MIG                                      struct {
		Enabled, Dynamic, Switchable bool
		Profiles                     []string
	}
	Instances []struct {
		UUID, Profile, Job string
		Start              int
		CapPaths           []string `json:"cap_paths"`
	}
}

type outsiderJSON struct {
	PID  int
	User string
}

func (g gpuJSON) layout() string {
	var places []string
	for _, instance := range g.Instances {
		places = append(places, fmt.Sprint(instance.Profile, "@", instance.Start))
	}
	return strings.Join(places, " ")
}

func (c *cluster) gpu(uuid string) (found gpuJSON) {
	for _, node := range c.nodes() {
		if i := slices.IndexFunc(node.GPUs, func(gpu gpuJSON) bool { return gpu.UUID == uuid }); i >= 0 {
			found = node.GPUs[i]
		}
	}
	return found
}

type nodeJSON struct {
	Name, State, Fence, Reason, Driver string
	Memory                             int64 `json:"mem_bytes"`
	Notes                              []string
	GPUs                               []gpuJSON
}

func decode[T any](c *cluster, args ...string) (value T) {
	c.t.Helper()
	check(c.t, json.Unmarshal([]byte(c.ok(append([]string{args[0], "--json"}, args[1:]...)...)), &value))
	return value
}

func (c *cluster) show(id string) jobJSON { return decode[jobJSON](c, "show", id) }
func (c *cluster) nodes() []nodeJSON      { return decode[[]nodeJSON](c, "nodes") }

func (c *cluster) reach(id, state string) (j jobJSON) {
	c.t.Helper()
	until(c.t, "job "+id+" is "+state, func() bool {
		j = c.show(id)
		if j.State != state && !j.EndedAt.IsZero() {
			c.t.Fatalf("job %s will never be %s: %+v", id, state, j)
		}
		return j.State == state
	})
	return j
}

// ends waits for a job's state, reason and exit code, where -1 stands for null.
func (c *cluster) ends(id, state, reason string, code int) jobJSON {
	c.t.Helper()
	j, got := c.reach(id, state), -1
	if j.ExitCode != nil {
		got = *j.ExitCode
	}
	if j.Reason.Code != reason || got != code {
		c.t.Errorf("job %s ended with %+v and code %d, want %s and %d", id, j.Reason, got, reason, code)
	}
	return j
}

// listed gives the ids that queue shows, in its order.
func (c *cluster) listed(flags string) string {
	var ids []string
	for _, j := range decode[[]jobJSON](c, words("queue "+flags)...) {
		ids = append(ids, j.ID)
	}
	return strings.Join(ids, " ")
}

// awaitTally also waits until no member is starting, since the tally counts such a one as running.
func (c *cluster) awaitTally(id string, want tallyJSON) {
	c.t.Helper()
	until(c.t, fmt.Sprintf("job %s has %+v", id, want), func() bool {
		return c.show(id).Members == want && !strings.Contains(" "+c.listed("--members --state starting"), " "+id+"[")
	})
}

// waitsFor returns once a pass has left the job waiting for a reason.
func (c *cluster) waitsFor(id, reason string) (j jobJSON) {
	c.t.Helper()
	until(c.t, "job "+id+" waits for "+reason, func() bool {
		j = c.show(id)
		return j.State == "queued" && j.Reason.Code == reason
	})
	return j
}

type gpuHoursJSON struct {
	Key       string
	Allocated float64 `json:"allocated_s"`
	Spare     float64 `json:"spare_s"`
	Idle      float64 `json:"idle_s"`
	Down      float64 `json:"down_s"`
	Busy      float64 `json:"busy_s"`
}

func (c *cluster) hoursByGPU() []gpuHoursJSON {
	c.t.Helper()
	return decode[struct{ Rows []gpuHoursJSON }](c, "report", "--by", "gpu").Rows
}
