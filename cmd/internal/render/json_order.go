package render

import (
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// PriorityJSON is what priority gives. The terms add up to the priority.
type PriorityJSON struct {
	ID       job.ID                `json:"id"`
	Priority job.Points            `json:"priority"`
	Terms    map[string]job.Points `json:"terms"`
	Why      map[string]string     `json:"why"`
	Position *int                  `json:"position"`
	Waiting  int                   `json:"waiting"`
}

// PriorityOf converts a job's priority.
func PriorityOf(id job.ID, p *rank.Priority) PriorityJSON {
	out := PriorityJSON{id, p.Total, map[string]job.Points{}, map[string]string{}, known(p.Position), p.Waiting}
	for _, term := range p.Terms {
		out.Terms[term.Name], out.Why[term.Name] = term.Points, term.Why
	}
	return out
}

// TunedJSON is what a change to the order gives. Only a dry run lists what moves.
type TunedJSON struct {
	Change    *string      `json:"change"`
	Text      *string      `json:"text"`
	Moves     []effectJSON `json:"moves"`
	Moved     int          `json:"moved_count"`
	Preempted []string     `json:"preempted"`
	Note      *string      `json:"note"`
}

type effectJSON struct {
	ID     job.ID       `json:"id"`
	Name   string       `json:"name"`
	User   string       `json:"user"`
	Before prospectJSON `json:"before"`
	After  prospectJSON `json:"after"`
	// Shift is below zero for a sooner start.
	Shift *float64 `json:"shift_s"`
}

type prospectJSON struct {
	Position int        `json:"position"`
	Priority job.Points `json:"priority"`
	Start    stamp      `json:"expected_start"`
}

func changeText(id rank.ChangeID) *string {
	if id == 0 {
		return nil
	}
	return new(fmt.Sprint(id))
}

// TunedOf converts the answer to a tuning.
func TunedOf(t *rank.Tuned) TunedJSON {
	prospect := func(p rank.Prospect) prospectJSON { return prospectJSON{p.Position, p.Priority, stamp(p.Start)} }
	return TunedJSON{changeText(t.Change), known(t.Text), list(t.Preview.Effects, func(e rank.Effect) effectJSON {
		out := effectJSON{e.Job, e.Name, e.User, prospect(e.Before), prospect(e.After), nil}
		if !e.Before.Start.IsZero() && !e.After.Start.IsZero() {
			out.Shift = rounded(new(e.After.Start.Sub(e.Before.Start).Seconds()))
		}
		return out
	}), t.Preview.Moved, idTexts(t.Preview.Preempted), known(t.Note)}
}

// ChangeJSON is one change to the order.
type ChangeJSON struct {
	ID       *string `json:"id"`
	At       stamp   `json:"at"`
	By       string  `json:"by"`
	Text     string  `json:"text"`
	Undoes   *string `json:"undoes"`
	UndoneBy *string `json:"undone_by"`
}

// ChangesOf converts changes to the order.
func ChangesOf(changes []rank.Change) []ChangeJSON {
	return list(changes, func(c rank.Change) ChangeJSON {
		return ChangeJSON{changeText(c.ID), stamp(c.At), c.By.Name, c.Text, changeText(c.Undoes), changeText(c.UndoneBy)}
	})
}

// SharesJSON is what shares gives.
type SharesJSON struct {
	Users     []standingJSON `json:"users"`
	Accounts  []standingJSON `json:"accounts"`
	ByAccount bool           `json:"accounts_count"`
}

type standingJSON struct {
	Name   *string          `json:"name"`
	Share  policy.Weight    `json:"share"`
	Due    float64          `json:"due_pct"`
	Used   float64          `json:"used_pct"`
	Use    usage.GPUSeconds `json:"faded_gpu_s"`
	Factor float64          `json:"factor"`
}

// SharesOf converts the standings in fair share.
func SharesOf(shares *rank.Shares) SharesJSON {
	standing := func(s rank.ShareUsage) standingJSON {
		return standingJSON{known(s.Name), s.Weight, *rounded(new(100 * s.Due)), *rounded(new(100 * s.Used)), *rounded(&s.Use), s.Factor}
	}
	return SharesJSON{list(shares.Users, standing), list(shares.Accounts, standing), shares.ByAccount}
}

// SettingJSON is a value that can be changed live. Configured is null unless that is overridden.
type SettingJSON struct {
	Key        policy.Key `json:"key"`
	Value      string     `json:"value"`
	Configured *string    `json:"configured"`
}

// SettingsOf converts the values that can be changed live.
func SettingsOf(settings []rank.Setting) []SettingJSON {
	return list(settings, func(s rank.Setting) SettingJSON { return SettingJSON{s.Key, s.Value, known(s.Configured)} })
}

// SetAsideJSON is what reserve gives.
type SetAsideJSON struct {
	ID       string       `json:"id"`
	From     stamp        `json:"from"`
	To       stamp        `json:"to"`
	Users    []string     `json:"users"`
	Accounts []string     `json:"accounts"`
	Nodes    []string     `json:"nodes"`
	Devices  []deviceJSON `json:"devices"`
	Reason   *string      `json:"reason"`
	By       string       `json:"by"`
	Evicts   bool         `json:"evicts"`
	// UntilResumed means that To is null.
	UntilResumed bool `json:"until_resumed"`
}

// SetAsideOf converts a set-aside.
func SetAsideOf(s job.SetAside) SetAsideJSON {
	if s.UntilResumed {
		s.To = time.Time{}
	}
	return SetAsideJSON{
		fmt.Sprint(s.ID), stamp(s.From), stamp(s.To), texts(s.Users), texts(s.Accounts), nodesOf(s.Parts), devicesOf(s.Parts), known(s.Reason), s.By, s.Evicts, s.UntilResumed,
	}
}

// SetAsidesOf converts set-asides.
func SetAsidesOf(all []job.SetAside) []SetAsideJSON { return list(all, SetAsideOf) }
