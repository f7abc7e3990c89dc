// Package doctor checks a machine and its link to the controller. It changes nothing, and needs neither
// root nor the daemons, though it says more with them.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/configs"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
)

// The checks.
const (
	checkConfig      finding.Check = "config"
	checkController  finding.Check = "controller"
	checkClock       finding.Check = "clock"
	checkCertificate finding.Check = "certificate"
	checkNode        finding.Check = "node"
	checkLogins      finding.Check = "logins"
	checkCgroups     finding.Check = "cgroups"
	checkFence       finding.Check = "fence"
	checkDriver      finding.Check = "driver"
	checkCUDA        finding.Check = "cuda"
	checkDevices     finding.Check = "devices"
	checkExporter    finding.Check = "dcgm"
	checkGPU         finding.Check = "gpu"
)

const useSudo = "run `sudo tessel doctor`"

type checker struct {
	findings finding.List
	in       instance.Instance
	setup    daemon.Setup
}

func (c *checker) add(check finding.Check, subject string, status finding.Status, text, remedy string) {
	c.findings = append(c.findings, finding.New(check, subject, status, text, remedy))
}

func newChecker(in instance.Instance) (*checker, error) {
	setup, err := daemon.LoadSetup(in)
	if len(setup.Nodes) == 0 {
		setup.Nodes = []daemon.Node{{Name: instance.HostName()}}
	}
	return &checker{in: in, setup: setup}, err
}

// Examine runs every check.
func Examine(ctx context.Context, in instance.Instance) finding.List {
	c, err := newChecker(in)
	if err != nil {
		c.add(checkConfig, "", finding.Failed, err.Error(), "")
	}
	config := c.config()
	c.cluster(ctx, time.Duration(config.Cluster.CertificateLife))
	for _, node := range c.setup.Nodes {
		c.logins(ctx, node, daemon.LoginFenceOf(&config, node, daemon.Packaged(in)))
		if address := config.ExporterFor(node.Name); address != "" && !node.Login {
			c.exporter(node, string(address))
		}
	}
	return append(c.findings, hardwareInOwnScope(ctx, in)...)
}

func (c *checker) config() configs.Config {
	config, err := daemon.LoadConfig(c.in, c.setup.Config)
	path := c.setup.Config
	if path == "" {
		path = c.in.DefaultConfig
	}
	file, openErr := os.Open(path)
	if openErr == nil {
		defer file.Close()
	}
	switch {
	case errors.Is(openErr, fs.ErrPermission):
		c.add(checkConfig, "", finding.Skipped, "you may not read "+path, useSudo)
	case err != nil:
		c.add(checkConfig, "", finding.Failed, err.Error(), "mend it, then run `tessel reload`, or `tessel up` if the daemons are down")
	case openErr != nil:
		c.add(checkConfig, "", finding.OK, fmt.Sprintf("there is no %s, so the defaults apply", path), "")
	default:
		c.add(checkConfig, "", finding.OK, path+" is valid", "")
	}
	for _, warning := range daemon.Warnings(&config) {
		c.add(checkConfig, "", finding.Warning, warning, "add it to this machine, or correct "+path)
	}
	return config
}
