package failover

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/gateway"
	"github.com/tessel-scheduler/tessel/scheduler/trust"
)

// standby serves the local socket while this controller does not lead. It is the gateway's route.
type standby struct {
	Options
	// server is nil while it does not serve.
	server *http.Server

	mutex sync.Mutex
	// uplink is nil until the leader has made the cluster's authority.
	uplink *api.Uplink
	// claimErr is what went wrong with the last claim.
	claimErr error
}

func (s *standby) state() (*api.Uplink, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.uplink, s.claimErr
}

// findLeader sets up the uplink to the leader. It issues its own certificate, with the authority's key from the database.
func (s *standby) findLeader(ctx context.Context) error {
	controllers := s.Controllers()
	if uplink, _ := s.state(); len(controllers) == 0 || uplink != nil && slices.Equal(uplink.Membership().Controllers, controllers) {
		return nil
	}
	site, err := s.Database.Site(ctx)
	if err != nil || site.Registry.Authority == nil {
		return err
	}
	credentials, err := site.Registry.Authority.ForStandby(time.Now())
	if err == nil {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.uplink = api.NewUplink(&trust.Membership{Name: trust.Standby, Controllers: controllers, Credentials: credentials})
	}
	return err
}

// serve notes how the last claim or term ended, and starts to serve if it does not yet.
func (s *standby) serve(claimErr error) error {
	if _, before := s.state(); claimErr != nil && before == nil {
		s.Log.Warn("this controller cannot lead", zap.Error(claimErr))
	}
	s.mutex.Lock()
	s.claimErr = claimErr
	s.mutex.Unlock()
	if s.server != nil {
		return nil
	}
	listener, err := s.Listen()
	if err != nil {
		return err
	}
	s.Log.Info("this controller stands by")
	s.server = gateway.NewServer(s, true)
	go gateway.Serve(s.server, listener) //nolint:errcheck // It ends only when it is stopped.
	return nil
}

// stop lets the requests under way finish.
func (s *standby) stop() {
	if s.server != nil {
		go s.server.Shutdown(context.Background()) //nolint:errcheck // Nothing is left to do about it.
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.server, s.claimErr = nil, nil
}

// Dial says what an operator can do, if there is no leader.
func (s *standby) Dial(ctx context.Context) (conn net.Conn, err error) {
	uplink, claimErr := s.state()
	err = errors.New("this controller stands by, and cannot find the one that leads; give both listen and advertise under [cluster]")
	if uplink != nil {
		conn, err = uplink.Dial(ctx)
	}
	if err != nil && claimErr != nil {
		err = fmt.Errorf("no controller leads, since the database is away; jobs run on, and nothing new is taken until it is back (%w)", claimErr)
	}
	return conn, err
}

// MayFailOver reports true unless the database cannot be reached.
func (s *standby) MayFailOver() bool {
	_, claimErr := s.state()
	return claimErr == nil || errors.Is(claimErr, controller.ErrDeposed)
}
