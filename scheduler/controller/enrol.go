package controller

import (
	"errors"
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/trust"
)

// maxTokenLife keeps a forgotten token from being a way in for good.
const maxTokenLife = 30 * job.Day

func (o *operations) setRegistry(registry trust.Registry, notice job.Notice) {
	site := o.Site
	site.Registry = registry
	o.Site, o.batch.Site = site, &site
	o.apply(&job.Event{Notice: notice})
}

// Registry says who may connect over the network.
func (c *Controller) Registry() trust.Registry { return c.read().Site.Registry }

// Authority makes the cluster's, if it has none yet.
func (c *Controller) Authority() (*trust.Authority, error) {
	return commit(c, func(now time.Time) (*trust.Authority, error) {
		registry := c.core.Site.Registry
		if registry.Authority != nil {
			return registry.Authority, nil
		}
		var err error
		if registry.Authority, err = trust.NewAuthority(now); err == nil {
			c.core.setRegistry(registry, job.Notice{At: now, Kind: job.EventTrust, Text: "the certificate authority was made"})
		}
		return registry.Authority, err
	})
}

// Invite makes a token.
func (c *Controller) Invite(caller Caller, name inventory.NodeName, life time.Duration) (trust.Token, error) {
	return commit(c, func(now time.Time) (token trust.Token, err error) {
		registry := c.core.Site.Registry
		switch {
		case !caller.Operator:
			return token, onlyOperators("make a token")
		case life <= 0 || life > maxTokenLife:
			return token, Invalid(fmt.Errorf("a token may last up to %s; give that or less with --for", job.FormatDuration(maxTokenLife)))
		case registry.Authority == nil:
			return token, errors.New("the cluster has no certificate authority yet")
		}
		token = trust.NewToken(trust.PinOf(registry.Authority.Certificate))
		if registry, err = registry.Invite(now, token.Key(), trust.Invitation{For: name, Expires: now.Add(life)}); err != nil {
			return token, Invalid(err)
		}
		c.core.setRegistry(registry, job.Notice{At: now, Kind: job.EventTrust, By: caller.User, Text: "a token was made, for " + job.FormatDuration(life)})
		return token, nil
	})
}

// WithdrawTokens drops them all, and counts those that could still have been used.
func (c *Controller) WithdrawTokens(caller Caller) (int, error) {
	return commit(c, func(now time.Time) (open int, err error) {
		if !caller.Operator {
			return 0, onlyOperators("withdraw tokens")
		}
		registry := c.core.Site.Registry
		for _, invitation := range registry.Invitations {
			if invitation.UsedBy == "" && invitation.Expires.After(now) {
				open++
			}
		}
		registry.Invitations = nil
		c.core.setRegistry(registry, job.Notice{At: now, Kind: job.EventTrust, By: caller.User, Text: "all tokens were withdrawn"})
		return open, nil
	})
}

// Enrol spends a token on a machine, and gives its certificate.
func (c *Controller) Enrol(token trust.Key, machine trust.Machine, life time.Duration) (trust.Certificate, error) {
	return commit(c, func(now time.Time) (trust.Certificate, error) {
		machine.JoinedAt, machine.IssuedAt, machine.Expires = now, now, now.Add(life)
		registry, err := c.core.Site.Registry.Join(now, token, machine, c.core.Node(machine.Name) != nil)
		if err != nil {
			return nil, refusal{ErrForbidden, err.Error()}
		}
		certificate, err := registry.Authority.Issue(machine.Name, machine.Key, now, life)
		if err != nil {
			return nil, Invalid(err)
		}
		c.core.setRegistry(registry, job.Notice{At: now, Kind: job.EventNodeJoined, Node: machine.Name})
		return certificate, nil
	})
}

// Renew gives a machine a new certificate for the same key.
func (c *Controller) Renew(holder trust.Holder, life time.Duration) (trust.Certificate, error) {
	return commit(c, func(now time.Time) (trust.Certificate, error) {
		registry := c.core.Site.Registry
		if err := registry.Admits(holder, now); err != nil {
			return nil, refusal{ErrForbidden, err.Error()}
		}
		// One that asks again and again gets the same dates, and writes nothing.
		machine := registry.Machines[holder.Name]
		if now.Sub(machine.IssuedAt) > life/10 || machine.Expires.Sub(machine.IssuedAt) != life {
			machine.IssuedAt, machine.Expires = now, now.Add(life)
			c.core.setRegistry(registry.With(machine), job.Notice{At: now, Kind: job.EventTrust, Node: machine.Name, Text: "its certificate was renewed"})
		}
		return registry.Authority.Issue(machine.Name, machine.Key, machine.IssuedAt, life)
	})
}
