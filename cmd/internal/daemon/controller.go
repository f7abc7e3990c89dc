package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/debug"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/accounting/report"
	"github.com/tessel-scheduler/tessel/accounting/store"
	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/scheduler/alert"
	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/failover"
	"github.com/tessel-scheduler/tessel/scheduler/hook"
	"github.com/tessel-scheduler/tessel/scheduler/server"
)

// OwnersFlag is how the demo gives its controller the names to show its jobs under.
const OwnersFlag = "demo-owners"

// RunController serves until ctx ends.
func (f *Foreground) RunController(ctx context.Context, demoOwners map[string]string) error {
	// Most of the heap is the queue, which lasts. Go's default would let garbage grow to as much again.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	process.ProtectFromOOM() // Under the package, the systemd unit has already done this.
	return f.run(ctx, instance.Controller, func(ctx context.Context, config *liveConfig, log *zap.Logger) error {
		atStart := config.Load()
		for _, warning := range Warnings(atStart) {
			log.Warn(warning)
		}
		if store.ClosedUncleanly(f.Instance.Database()) {
			log.Warn("the last controller did not stop cleanly; a write that it had not finished is dropped, and was never acknowledged")
		}
		database, err := f.openStore(ctx, string(atStart.Store.URL))
		if err != nil {
			return err
		}
		options := controller.Options{
			Store: database, Ledger: &report.Ledger{Source: database},
			Alerts:    func() *alert.Settings { return &config.Load().Notify },
			Load:      func() (controller.Reloaded, error) { return config.prepare(atStart) },
			Notify:    hook.StartNotifier(ctx, func() hook.Subscription { return config.Load().Hooks.Subscription() }, log).Notify,
			Allowance: controller.DefaultAllowance(), Log: log,
		}
		access := server.Access{
			Operators: func() string { return config.Load().Operators }, NamesGroups: func() bool { return config.Load().NamesGroups() },
			Network: config.network, SingleUser: f.ByUp && os.Geteuid() != 0, Metrics: string(atStart.Metrics.Listen), DemoOwners: demoOwners,
		}
		lead := func(ctx context.Context, term failover.Term) error {
			// A standby receives no reloads, so it reads the configuration again when it becomes the leader.
			if term.HoldsLease != nil {
				if err := config.reload(); err != nil {
					log.Error("the old configuration stays in use", zap.Error(err))
				}
			}
			options.Policy, options.Leads = config.Load().Scheduler, term.HoldsLease
			return server.Serve(ctx, term.Listen, options, access)
		}
		if atStart.Store.URL == "" {
			return errors.Join(lead(ctx, failover.Term{Listen: f.listen}), database.Close())
		}
		return errors.Join(failover.Run(ctx, failover.Options{
			Database: database, Listen: f.listen, Controllers: func() []string { return config.network().Advertise }, Lead: lead, Log: log,
		}), database.Close())
	})
}

func (f *Foreground) listen() (*net.UnixListener, error) {
	listener, err := socket.Listen(f.Instance.Endpoint().Socket, 0o666)
	if err == nil {
		f.Ready()
	}
	return listener, err
}

func (f *Foreground) openStore(ctx context.Context, url string) (*store.Store, error) {
	switch {
	case f.Instance.Joined():
		return nil, errors.New("this machine has joined another's controller, so it runs none of its own")
	case url == "":
		return store.Open(ctx, f.Instance.Database())
	case store.Holds(f.Instance.Database()):
		return nil, fmt.Errorf("[store] names PostgreSQL, but the instance's jobs are in %s; run `tessel store move URL`, or move that file away", f.Instance.Database())
	}
	return store.OpenURL(ctx, url)
}
