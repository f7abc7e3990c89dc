package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Key names a setting that operators can change live, such as queue.devel.priority.
type Key string

// Overrides are the values that `policy set` has put over the configuration's.
type Overrides map[Key]string

// knob is a setting's place in a policy.
type knob interface {
	UnmarshalTOML(value any) error
}

// UnmarshalTOML lets an order be a knob.
func (o *Order) UnmarshalTOML(value any) error { return o.UnmarshalText(fmt.Append(nil, value)) }

func (p *Policy) fixedKnobs() map[Key]knob {
	return map[Key]knob{
		"priority.age": &p.Priority.Age, "priority.fair_share": &p.Priority.FairShare, "priority.size": &p.Priority.Size,
		"priority.run_time": &p.Priority.RunTime, "priority.half_life": &p.Priority.HalfLife, "scheduler.order": &p.Order, "scheduler.reservations": &p.Reservations,
	}
}

// FullKey adds the table to a key such as age.
func FullKey(text string) Key {
	for key := range new(Policy).fixedKnobs() {
		if strings.HasSuffix(string(key), "."+text) {
			return key
		}
	}
	return Key(text)
}

// knob may add a table for a user or for the default queue.
func (p *Policy) knob(key Key) (knob, error) {
	if fixed := p.fixedKnobs()[key]; fixed != nil {
		return fixed, nil
	}
	table, rest, _ := strings.Cut(string(key), ".")
	dot := strings.LastIndex(rest, ".")
	switch name := rest[:max(dot, 0)]; table + "." + rest[dot+1:] {
	case "queue.priority":
		if !p.HasQueue(job.QueueName(name)) {
			return nil, p.noSuchQueue(job.QueueName(name))
		}
		if p.Queue(job.QueueName(name)) == &plainQueue {
			p.Queues = append(p.Queues, Queue{Name: job.DefaultQueue})
		}
		return &p.Queue(job.QueueName(name)).Priority, nil
	case "user.share":
		if name == "" || len(name) > 128 || job.Printable(name) != name {
			break
		}
		i := slices.IndexFunc(p.Users, func(u Party) bool { return u.Name == name })
		if i < 0 {
			i, p.Users = len(p.Users), append(p.Users, Party{Name: name})
		}
		return &p.Users[i].Share, nil
	case "account.share":
		if i := slices.IndexFunc(p.Accounts, func(a Account) bool { return a.Name == name }); i >= 0 {
			return &p.Accounts[i].Share, nil
		}
		return nil, fmt.Errorf("there is no account named %.80q; add an [[account]] table for it, and reload", name)
	}
	return nil, errors.New("it cannot be set live; those that can are order, reservations, age, fair_share, size, run_time, half_life, " +
		"queue.NAME.priority, user.NAME.share and account.NAME.share")
}

// With gives a copy with other values. It passes over those that do not apply, and gives an error for each.
func (p *Policy) With(overrides Overrides) (*Policy, map[Key]error) {
	tuned, faults := *p, map[Key]error{}
	for _, key := range slices.Sorted(maps.Keys(overrides)) {
		trial := tuned
		trial.Queues, trial.Users, trial.Accounts = slices.Clone(trial.Queues), slices.Clone(trial.Users), slices.Clone(trial.Accounts)
		if err := trial.set(key, overrides[key]); err != nil {
			faults[key] = fmt.Errorf("%.200s: %w", key, err)
		} else {
			tuned = trial
		}
	}
	return &tuned, faults
}

func (p *Policy) set(key Key, text string) error {
	target, err := p.knob(key)
	if err != nil {
		return err
	}
	if number, notNumber := strconv.ParseInt(text, 10, 64); notNumber == nil {
		err = target.UnmarshalTOML(number)
	} else {
		err = target.UnmarshalTOML(text)
	}
	if err == nil {
		_, err = p.Priority.check()
	}
	return err
}

// Values gives each setting that can be changed live, as With reads it.
func (p *Policy) Values() map[Key]string {
	values := map[Key]string{
		"priority.age": fmt.Sprint(p.Priority.Age), "priority.fair_share": fmt.Sprint(p.Priority.FairShare),
		"priority.size": fmt.Sprint(p.Priority.Size), "priority.run_time": fmt.Sprint(p.Priority.RunTime), "priority.half_life": p.Priority.HalfLife.String(),
		"scheduler.order": string(p.Order), "scheduler.reservations": fmt.Sprint(p.Reservations),
	}
	for _, name := range p.QueueNames() {
		values[Key("queue."+name+".priority")] = fmt.Sprint(p.Queue(name).Priority)
	}
	for _, user := range p.Users {
		values[Key("user."+user.Name+".share")] = fmt.Sprint(cmp.Or(user.Share, 1))
	}
	for _, account := range p.Accounts {
		values[Key("account."+account.Name+".share")] = fmt.Sprint(cmp.Or(account.Share, 1))
	}
	return values
}
