package cards

import (
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/inventory/nvml"
)

// discover lists the cards again. A card that has disappeared stays listed, as missing.
func (m *Manager) discover() {
	m.discovering.Lock()
	defer m.discovering.Unlock()
	found, err := m.Driver.Discover()
	if err != nil && slices.ContainsFunc(m.list(), func(c *card) bool { return !c.currentState().missing }) {
		return // Each card's own goroutine finds out whether that card is healthy.
	}
	for i := range found.Cards {
		m.complete(&found.Cards[i])
	}
	m.update(func() {
		if err != nil && !errors.Is(err, nvml.ErrNoDriver) && textOf(err) != textOf(m.driverError) {
			m.Log.Warn("cannot list the GPUs", zap.Error(err))
		}
		m.driverError, m.unlisted, m.version = err, found.Failures, found.Version
		m.replaceCards(found.Cards)
	})
}

// replaceCards is called under the mutex.
func (m *Manager) replaceCards(found []nvml.Card) {
	before := m.cards
	m.cards = nil
	keep := func(described nvml.Card) *card {
		c := &card{manager: m, uuid: described.UUID}
		if i := slices.IndexFunc(before, func(old *card) bool { return old.uuid == c.uuid }); i >= 0 {
			c = before[i]
		}
		if c.described && described.Problem == "" { // Its layout is read under its driverMutex, and may be newer.
			described.MIG, described.Slots = c.MIG, c.Slots
		}
		c.Card, c.missing = described, false
		m.cards = append(m.cards, c)
		return c
	}
	for _, described := range found {
		c := keep(described)
		c.described, c.trouble = described.Problem == "", described.Problem
		if c.described {
			m.memory.note(&c.GPU)
		} else if known, remembered := m.memory.Known[c.uuid]; remembered {
			c.GPU, c.Index = known, described.Index
		}
	}
	for _, known := range m.memory.inOrder() {
		if !slices.ContainsFunc(m.cards, func(c *card) bool { return c.uuid == known.UUID }) {
			known.Index = 0
			if len(m.cards) > 0 {
				known.Index = m.cards[len(m.cards)-1].Index + 1
			}
			c := keep(nvml.Card{GPU: known})
			c.missing, c.described, c.observed = true, false, observed{}
		}
	}
}
