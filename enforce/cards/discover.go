package cards

import (
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/inventory/nvml"
)

// discover lists the cards again. One that was there before and is not now stays listed, as missing.
func (k *Manager) discover() {
	k.discovering.Lock()
	defer k.discovering.Unlock()
	found, err := k.Driver.Discover()
	if err != nil && slices.ContainsFunc(k.list(), func(c *card) bool { return !k.stateOf(c).missing }) {
		return // Each card's own watch tells whether it is well.
	}
	for i := range found.Cards {
		k.complete(&found.Cards[i])
	}
	k.update(func() {
		if err != nil && !errors.Is(err, nvml.ErrNoDriver) && textOf(err) != textOf(k.driverError) {
			k.Log.Warn("cannot list the GPUs", zap.Error(err))
		}
		k.driverError, k.unlisted, k.version = err, found.Failures, found.Version
		k.replaceCards(found.Cards)
	})
}

// replaceCards is called under the mutex.
func (k *Manager) replaceCards(found []nvml.Card) {
	before := k.cards
	k.cards = nil
	keep := func(described nvml.Card) *card {
		c := &card{uuid: described.UUID}
		if i := slices.IndexFunc(before, func(old *card) bool { return old.uuid == c.uuid }); i >= 0 {
			c = before[i]
		}
		if c.described && described.Problem == "" { // Its layout is read under its turn, and may be newer.
			described.MIG, described.Slots = c.MIG, c.Slots
		}
		c.Card, c.missing = described, false
		k.cards = append(k.cards, c)
		return c
	}
	for _, described := range found {
		c := keep(described)
		c.described, c.trouble = described.Problem == "", described.Problem
		if c.described {
			k.memory.note(&c.GPU)
		} else if known, remembered := k.memory.Known[c.uuid]; remembered {
			c.GPU, c.Index = known, described.Index
		}
	}
	for _, known := range k.memory.inOrder() {
		if !slices.ContainsFunc(k.cards, func(c *card) bool { return c.uuid == known.UUID }) {
			known.Index = 0
			if len(k.cards) > 0 {
				known.Index = k.cards[len(k.cards)-1].Index + 1
			}
			c := keep(nvml.Card{GPU: known})
			c.missing, c.described, c.observed = true, false, observed{}
		}
	}
}
