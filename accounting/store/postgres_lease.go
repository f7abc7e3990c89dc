package store

import (
	"context"
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/controller"
)

func (p *postgresDatabase) claim(ctx context.Context, length time.Duration) (won bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	// A newer controller may have migrated the database while this one stood by.
	current, err := p.format(ctx, p.lease)
	if err == nil {
		err = postgresMigrations().checkFormat(p.name, current)
	}
	if err != nil {
		return false, err
	}
	if err := p.lease.QueryRow(ctx, "SELECT claim_lease($1, $2)", string(p.holder), length).Scan(&won); err != nil {
		return false, p.leaseFault(err)
	}
	if won {
		p.inDoubt.Store(false)
		// The last term may have ended with a restart of the server, which the idle connections have yet to notice.
		p.reader.Reset()
		p.writer.Reset()
	}
	return won, nil
}

// renew may extend a lease that has run out: if the holder is unchanged, no other controller has led meanwhile.
func (p *postgresDatabase) renew(ctx context.Context, length time.Duration) error {
	if p.inDoubt.Load() {
		return p.errInDoubt()
	}
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	result, err := p.lease.Exec(ctx, "UPDATE lease SET expires = clock_timestamp() + $2 WHERE holder = $1", string(p.holder), length)
	if err == nil && result.RowsAffected() == 0 {
		return fmt.Errorf("%w: it does not hold the lease of %s", controller.ErrDeposed, p.name)
	}
	return p.leaseFault(err)
}

func (p *postgresDatabase) resign(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	_, err := p.lease.Exec(ctx, "UPDATE lease SET holder = '', expires = '-infinity' WHERE holder = $1", string(p.holder))
	return p.leaseFault(err)
}

// leaseFault explains an error. If the server has become a replica, it also resets the pools so that they find the primary.
func (p *postgresDatabase) leaseFault(err error) error {
	if state, _ := rolledBack(err); state == stateReadOnly {
		p.lease.Reset()
		p.reader.Reset()
	}
	return p.explain(err)
}
