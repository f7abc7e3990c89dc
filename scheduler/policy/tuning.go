package policy

import (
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
type knob struct {
	// value is as set reads it.
	value string
	set   func(value any) error
}

// none is the value of a limit or a budget that there is not.
const none = "none"

type tomlValue[T any] interface {
	*T
	UnmarshalTOML(value any) error
}

func knobOf[T any, P tomlValue[T]](field *T) knob {
	return knob{fmt.Sprint(*field), P(field).UnmarshalTOML}
}

// knobOr is for a field whose zero value stands for a word.
func knobOr[T comparable, P tomlValue[T]](field *T, word string) knob {
	var zero T
	k := knob{word, func(value any) error {
		if *field = zero; value == none && word == none {
			return nil
		}
		return P(field).UnmarshalTOML(value)
	}}
	if *field != zero {
		k.value = fmt.Sprint(*field)
	}
	return k
}

func optionalKnob[T any, P tomlValue[T]](field **T) knob {
	k := knob{none, func(value any) error {
		if *field = nil; value == none {
			return nil
		}
		*field = new(T)
		return P(*field).UnmarshalTOML(value)
	}}
	if *field != nil {
		k.value = fmt.Sprint(**field)
	}
	return k
}

// knobs are by the part of a key that follows its table's name.
type knobs map[string]knob

// addByModel adds one for each model that has a limit, and for the model that a key names.
func (k knobs) addByModel(name string, field *map[string]GPUs, key string) {
	models := slices.Collect(maps.Keys(*field))
	if _, model, found := strings.Cut(key, name+"."); found && model != "" && job.Printable(model) == model {
		models = append(models, model)
	}
	for _, model := range models {
		var most *GPUs
		if limit, found := (*field)[model]; found {
			most = &limit
		}
		one := optionalKnob(&most)
		k[name+"."+model] = knob{one.value, func(value any) error {
			err, limits := one.set(value), map[string]GPUs{}
			maps.Copy(limits, *field)
			maps.DeleteFunc(limits, func(other string, _ GPUs) bool { return strings.EqualFold(other, model) })
			if *field = limits; most != nil {
				limits[model] = *most
			}
			return err
		}}
	}
}

func (k knobs) addPerUser(l *PerUser, key string) knobs {
	k["gpus_per_user"], k["jobs_per_user"] = optionalKnob(&l.GPUsPerUser), knobOr(&l.JobsPerUser, none)
	k["cpus_per_user"], k["waiting_per_user"] = knobOr(&l.CPUsPerUser, none), knobOr(&l.WaitingPerUser, none)
	k.addByModel("gpus_per_user_by_model", &l.GPUsPerUserByModel, key)
	return k
}

func (k knobs) addInAll(l *InAll, key string) knobs {
	k["max_gpus"], k["max_jobs"] = optionalKnob(&l.MaxGPUs), knobOr(&l.MaxJobs, none)
	k["max_cpus"], k["max_waiting"] = knobOr(&l.MaxCPUs, none), knobOr(&l.MaxWaiting, none)
	k.addByModel("max_gpus_by_model", &l.MaxGPUsByModel, key)
	return k
}

func (party *Party) knobs(key string) knobs {
	return knobs{
		"share": knobOr(&party.Share, "1"), "budget": optionalKnob(&party.GPUTime),
		"period": knobOr(&party.Period, string(Monthly)), "when_spent": knobOr(&party.WhenSpent, string(Wait)),
	}.addInAll(&party.InAll, key).addPerUser(&party.PerUser, key)
}

func (q *Queue) knobs(key string) knobs {
	return knobs{"priority": knobOf(&q.Priority)}.addInAll(&q.InAll, key).addPerUser(&q.PerUser, key)
}

// UnmarshalTOML lets an order be a knob.
func (o *Order) UnmarshalTOML(value any) error { return o.UnmarshalText(fmt.Append(nil, value)) }

func (p *Policy) fixedKnobs(key string) map[string]knobs {
	w, l := &p.Priority, &p.Limits
	limits := knobs{
		"gpus_per_account": optionalKnob(&l.GPUsPerAccount), "jobs_per_account": knobOr(&l.JobsPerAccount, none),
		"cpus_per_account": knobOr(&l.CPUsPerAccount, none), "waiting_per_account": knobOr(&l.WaitingPerAccount, none),
	}.addPerUser(&l.PerUser, key)
	limits.addByModel("gpus_per_account_by_model", &l.GPUsPerAccountByModel, key)
	return map[string]knobs{
		"priority":  {"age": knobOf(&w.Age), "fair_share": knobOf(&w.FairShare), "size": knobOf(&w.Size), "run_time": knobOf(&w.RunTime), "half_life": knobOf(&w.HalfLife)},
		"scheduler": {"order": knobOf(&p.Order), "reservations": knobOf(&p.Reservations)}, "limits": limits,
	}
}

// FullKey adds the table to a key such as age.
func FullKey(text string) Key {
	for table, known := range new(Policy).fixedKnobs(text) {
		if _, found := known[text]; found {
			return Key(table + "." + text)
		}
	}
	return Key(text)
}

// Split gives a key's table, the name of the one that it means of several such tables, and the rest. A name may have dots.
func (k Key) Split() (table, name, field string) {
	table, field, _ = strings.Cut(string(k), ".")
	if !slices.Contains([]string{"queue", "user", "account"}, table) {
		return table, "", field
	}
	end := len(field)
	if i := strings.Index(field, "_by_model."); i >= 0 {
		end = i
	}
	dot := strings.LastIndex(field[:end], ".")
	return table, field[:max(dot, 0)], field[dot+1:]
}

// knob may add a table for a user or for the default queue.
func (p *Policy) knob(key Key) (knob, error) {
	table, name, field := key.Split()
	known := p.fixedKnobs(field)[table]
	switch {
	case table == "queue" && !p.HasQueue(job.QueueName(name)):
		return knob{}, p.noSuchQueue(job.QueueName(name))
	case table == "queue":
		if p.Queue(job.QueueName(name)) == &plainQueue {
			p.Queues = append(p.Queues, Queue{Name: job.DefaultQueue})
		}
		known = p.Queue(job.QueueName(name)).knobs(field)
	case table == "user" && name != "" && len(name) <= 128 && job.Printable(name) == name:
		i := slices.IndexFunc(p.Users, func(u User) bool { return u.Name == name })
		if i < 0 {
			i, p.Users = len(p.Users), append(p.Users, User{Party: Party{Name: name}})
		}
		known = p.Users[i].knobs(field)
	case table == "account":
		i := slices.IndexFunc(p.Accounts, func(a Account) bool { return a.Name == name })
		if i < 0 {
			return knob{}, fmt.Errorf("there is no account named %.80q; add an [[account]] table for it, and reload", name)
		}
		known = p.Accounts[i].knobs(field)
	}
	if k, found := known[field]; found {
		return k, nil
	}
	return knob{}, errors.New("it cannot be set live; `tessel policy` lists the settings that can: order, reservations, the keys of [priority] and [limits], and the priority, share, " +
		"limits and budget of a queue, a user or an account, as in queue.NAME.priority, user.NAME.max_gpus and account.NAME.budget")
}

// clone shares nothing that a knob changes.
func (p *Policy) clone() *Policy {
	c := *p
	c.Queues, c.Users, c.Accounts = slices.Clone(p.Queues), slices.Clone(p.Users), slices.Clone(p.Accounts)
	return &c
}

// With gives a copy with other values. It passes over those that do not apply, and gives an error for each.
func (p *Policy) With(overrides Overrides) (*Policy, map[Key]error) {
	tuned, faults := p.clone(), map[Key]error{}
	for _, key := range slices.Sorted(maps.Keys(overrides)) {
		trial := tuned.clone()
		if err := trial.set(key, overrides[key]); err != nil {
			faults[key] = fmt.Errorf("%.200s: %w", key, err)
		} else {
			tuned = trial
		}
	}
	return tuned, faults
}

func (p *Policy) set(key Key, text string) error {
	target, err := p.knob(key)
	if err != nil {
		return err
	}
	if number, notNumber := strconv.ParseInt(text, 10, 64); notNumber == nil {
		err = target.set(number)
	} else {
		err = target.set(text)
	}
	if err == nil {
		_, err = p.Priority.check()
	}
	return err
}

// Value gives a setting as With reads it, or "" for a key that cannot be set live.
func (p *Policy) Value(key Key) string {
	k, _ := p.clone().knob(key)
	return k.value
}

// Values gives the settings that can be changed live, less the limits and budgets that there are not.
func (p *Policy) Values() map[Key]string {
	values := map[Key]string{}
	add := func(prefix string, known knobs) {
		for field, k := range known {
			if ofBudget := field == "period" || field == "when_spent"; k.value != none && (!ofBudget || known["budget"].value != none) {
				values[Key(prefix+"."+field)] = k.value
			}
		}
	}
	for table, known := range p.fixedKnobs("") {
		add(table, known)
	}
	for _, name := range p.QueueNames() {
		add("queue."+string(name), p.Queue(name).knobs(""))
	}
	for i := range p.Users {
		add("user."+p.Users[i].Name, p.Users[i].knobs(""))
	}
	for i := range p.Accounts {
		add("account."+p.Accounts[i].Name, p.Accounts[i].knobs(""))
	}
	return values
}
