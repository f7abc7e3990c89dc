package doctor

import (
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/trust"
)

func TestSkewIsJudgedApartFromTheJourney(t *testing.T) {
	for _, test := range []struct {
		ahead, uncertainty time.Duration
		want               finding.Status
	}{{0, 0, finding.OK}, {3 * time.Second, 0, finding.Warning}, {3 * time.Second, 5 * time.Second, finding.OK}, {-time.Hour, time.Second, finding.Failed}} {
		var c checker
		c.clock(test.ahead, test.uncertainty)
		if c.findings[0].Status != test.want || (c.findings[0].Remedy == nil) != (test.want == finding.OK) {
			t.Errorf("%+v: %+v", test, c.findings)
		}
	}
}

func TestCertificatesThatAreNotRenewedAreNamed(t *testing.T) {
	now := time.Now()
	issued := func(name inventory.NodeName, age time.Duration) trust.Machine {
		return trust.Machine{Name: name, Expires: now.Add(90*job.Day - age)}
	}
	machines := []trust.Machine{issued("fresh", 5*job.Day), issued("silent", 60*job.Day), issued("expired", 91*job.Day)}
	for from, want := range map[inventory.NodeName]string{"": "silent warning, expired failed, ", "fresh": "fresh ok, "} {
		var c checker
		c.certificates(machines, link.Greeting{Now: now, Machine: from}, 90*job.Day)
		got := ""
		for _, finding := range c.findings {
			got += *finding.Subject + " " + string(finding.Status) + ", "
		}
		if got != want {
			t.Errorf("from %q: %s", from, got)
		}
	}
}
