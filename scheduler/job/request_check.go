package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Check finds what is wrong with a request whatever the cluster.
func (r *Request) Check() error {
	switch {
	case len(r.Name) > MaxNameBytes:
		return fmt.Errorf("the name is %d bytes long, and the most is %d; shorten --name", len(r.Name), MaxNameBytes)
	case len(r.Account) > 128 || Printable(r.Account) != r.Account:
		return errors.New("--account may be up to 128 printable bytes")
	case len(r.QOS) > 128 || Printable(r.QOS) != r.QOS:
		return errors.New("--qos may be up to 128 printable bytes")
	case len(r.Comment) > MaxNameBytes || Printable(r.Comment) != r.Comment:
		return fmt.Errorf("--comment may be up to %d printable bytes", MaxNameBytes)
	case len(r.Notify) > 16 || slices.ContainsFunc(r.Notify, func(m Moment) bool { return !m.valid() }):
		return errors.New("--notify takes start, end and fail")
	case len(r.MailTo) > 254 || Printable(r.MailTo) != r.MailTo:
		return errors.New("--mail-to may be up to 254 printable bytes")
	case r.Maintenance && len(r.On) == 0:
		return errors.New("--maintenance lets a job onto the nodes that it names; add --on")
	case r.Retries < 0 || r.Retries > maxRetries:
		return fmt.Errorf("--retries must be from 0 to %d", maxRetries)
	case r.TimeoutRequeues < 0 || r.TimeoutRequeues > maxTimeoutRequeues:
		return fmt.Errorf("--requeue-on-timeout must be from 0 to %d", maxTimeoutRequeues)
	case r.Stall != 0 && (r.Stall < time.Second || r.Stall > MaxDuration || r.Interactive):
		return fmt.Errorf("--stall must be from 1s to %s, and is for a job that writes to a file", FormatDuration(MaxDuration))
	case r.NoRerun && (r.Retries > 0 || r.RerunIfLost || r.TimeoutRequeues > 0):
		return errors.New("--no-rerun conflicts with --retries, --requeue-on-timeout and --rerun-if-lost; give one of them, or lift it with --no-rerun=false")
	case r.Preemptible != "" && r.Preemptible != PreemptNow && r.Preemptible != PreemptBetween:
		return errors.New("--preemptible must be now or between")
	case r.Interactive && len(r.Array.Ranges) > 0:
		return errors.New("an array cannot be interactive; submit it, and follow a member with `tessel logs -f`")
	case r.Interactive && r.EachNode:
		return errors.New("an interactive job has one terminal, so it cannot take --each-node; put `tessel exec --each --` before its command")
	case r.Now && len(r.Array.Ranges) > 0:
		return errors.New("--now and --array conflict; give one of them")
	case r.Nodes < 1 || r.Nodes > maxNodes:
		return fmt.Errorf("--nodes must be from 1 to %d", maxNodes)
	case r.CPUs < 0 || r.Memory < 0 || r.Time < 0 || r.Grace < 0 || r.Warning.Before < 0:
		return errors.New("an amount is negative")
	case r.Time > MaxDuration:
		return fmt.Errorf("--time may be at most %s; leave it out for no limit", FormatDuration(MaxDuration))
	case r.Grace > MaxGrace:
		return fmt.Errorf("--grace may be at most %s", FormatDuration(MaxGrace))
	case r.Warning != Warning{} && !r.Warning.Signal.Valid():
		return errors.New("--signal names no signal")
	case r.Time > 0 && r.Warning.Before >= r.Time:
		return fmt.Errorf("--signal would come %s before the end of a job that runs for only %s; make it later",
			FormatDuration(r.Warning.Before), FormatDuration(r.Time))
	case r.Now && !r.Begin.IsZero():
		return errors.New("--now and --begin conflict; give one of them")
	case !r.Begin.IsZero() && (r.Begin.Year() < 1970 || r.Begin.Year() > 2200):
		return errors.New("--begin must be between the years 1970 and 2200")
	}
	return cmp.Or(r.checkGPUs(), r.checkChoices(), r.Array.check(), r.checkDependencies(), r.Origin.check(), checkLicenses(r.Licenses), r.checkSizes())
}

func (r *Request) checkChoices() error {
	if len(r.Models)+len(r.On)+len(r.NotOn) > maxChoices {
		return fmt.Errorf("--model, --on and --not-on may hold %d names in all", maxChoices)
	}
	if len(r.Models) > 0 && r.Devices() == 0 {
		return errors.New("--model picks among GPUs, but the job asks for none; add --gpus")
	}
	for _, model := range r.Models {
		if model == "" || len(model) > 64 || Printable(model) != model {
			return fmt.Errorf("%.80q is not a model name; `tessel nodes` lists the models", model)
		}
	}
	for _, node := range slices.Concat(r.On, r.NotOn) {
		if _, err := inventory.ParseNodeName(string(node)); err != nil {
			return err
		}
	}
	for _, node := range r.On {
		if slices.Contains(r.NotOn, node) {
			return fmt.Errorf("--on and --not-on both name %s; drop one of them", node)
		}
	}
	return nil
}
