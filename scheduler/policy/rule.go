package policy

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Rule is a [[rule]] table.
type Rule struct {
	When   Condition `toml:"when"`
	Set    Setting   `toml:"set"`
	Reject string    `toml:"reject"`
}

// Setting is what a rule changes in a request.
type Setting struct {
	Queue       job.QueueName        `toml:"queue"`
	Account     string               `toml:"account"`
	Time        Duration             `toml:"time"`
	CPUs        inventory.MilliCPU   `toml:"cpus"`
	Memory      inventory.Bytes      `toml:"mem"`
	Models      []string             `toml:"models"`
	On          []inventory.NodeName `toml:"on"`
	NotOn       []inventory.NodeName `toml:"not_on"`
	Preemptible *job.Preemptible     `toml:"preemptible"`
	Retries     *int                 `toml:"retries"`
}

func (s *Setting) empty() bool { return reflect.ValueOf(s).Elem().IsZero() }

func (s *Setting) applyTo(r *job.Request) {
	if s.CPUs != 0 {
		r.Fix(job.FieldCPUs)
	}
	if s.Memory != 0 {
		r.Fix(job.FieldMemory)
	}
	r.Queue, r.Account = cmp.Or(s.Queue, r.Queue), cmp.Or(s.Account, r.Account)
	r.Time, r.CPUs, r.Memory = cmp.Or(time.Duration(s.Time), r.Time), cmp.Or(s.CPUs, r.CPUs), cmp.Or(s.Memory, r.Memory)
	r.Preemptible, r.Retries = *cmp.Or(s.Preemptible, &r.Preemptible), *cmp.Or(s.Retries, &r.Retries)
	if s.Models != nil && r.Devices() > 0 {
		r.Models = s.Models
	}
	if s.On != nil {
		r.On = s.On
	}
	if s.NotOn != nil {
		r.NotOn = s.NotOn
	}
}

// facts are what a condition can read. An amount that was not asked for is 0.
type facts struct {
	Job jobFacts `expr:"job"`
}

type jobFacts struct {
	Name        string        `expr:"name"`
	User        string        `expr:"user"`
	Groups      []string      `expr:"groups"`
	Account     string        `expr:"account"`
	Queue       string        `expr:"queue"`
	QOS         string        `expr:"qos"`
	Nodes       int           `expr:"nodes"`
	GPUs        float64       `expr:"gpus"`
	Models      []string      `expr:"models"`
	Shards      int           `expr:"shards"`
	MIG         string        `expr:"mig"`
	GPUMemory   float64       `expr:"gpu_mem_gb"`
	CPUs        float64       `expr:"cpus"`
	Memory      float64       `expr:"mem_gb"`
	Time        time.Duration `expr:"time"`
	Hours       float64       `expr:"hours"`
	Preemptible bool          `expr:"preemptible"`
	Members     int           `expr:"array_count"`
}

func factsOf(r *job.Request, who *Person, cluster Cluster) facts {
	gibibytes := func(b inventory.Bytes) float64 { return float64(b) / float64(inventory.GiB) }
	return facts{jobFacts{
		r.Name, who.Name, who.Groups, r.Account, string(r.Queue), r.QOS, r.Nodes, cluster.LeastShare(r).Float(), cluster.Models(r),
		r.Shards, string(r.MIG), gibibytes(r.GPUMemory), r.CPUs.Float(), gibibytes(r.Memory), r.Time, r.Time.Hours(),
		r.Preemptible != "", r.Array.Count(),
	}}
}

// Condition is a checked expression about a job.
type Condition struct {
	program *vm.Program
}

// UnmarshalText refuses what does not parse, reads what a job lacks, or is not true or false.
func (c *Condition) UnmarshalText(text []byte) (err error) {
	if c.program, err = expr.Compile(string(text), expr.Env(facts{}), expr.AsBool()); err == nil {
		return nil
	}
	cause := plainCause(err)
	if _, missing, found := strings.Cut(cause, "has no field "); found || strings.HasPrefix(cause, "unknown name") {
		var names []string
		for field := range reflect.TypeFor[jobFacts]().Fields() {
			names = append(names, "job."+field.Tag.Get("expr"))
		}
		if found {
			cause = "a job has no field " + missing
		}
		cause += "; a condition can read " + strings.Join(names, ", ")
	}
	return errors.New(cause)
}

func plainCause(err error) string {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Sprintf("%s, at character %d", located.Message, located.From+1)
	}
	return err.Error()
}

// applyRules has each rule see what those before it set.
func (s *Site) applyRules(r *job.Request, who *Person, cluster Cluster) error {
	var known *facts
	for i := range s.Rules {
		if known == nil {
			known = new(factsOf(r, who, cluster))
		}
		switch holds, err := expr.Run(s.Rules[i].When.program, *known); {
		case err != nil:
			return fmt.Errorf("rule %d of the configuration failed on this job (%s); ask an operator to fix the rule", i+1, plainCause(err))
		case holds != true:
		case s.Rules[i].Reject != "":
			return errors.New(s.Rules[i].Reject)
		default:
			s.Rules[i].Set.applyTo(r)
			known = nil
		}
	}
	return nil
}

// AddRuleQueues gives a plain table to each queue that has none, if rules both set it and test for it.
// A name that stands only once may be mistyped, and Check refuses it.
func (s *Site) AddRuleQueues() {
	for _, rule := range s.Rules {
		name := rule.Set.Queue
		tests := func(other Rule) bool {
			return other.When.program != nil && slices.ContainsFunc(other.When.program.Constants, func(value any) bool { return value == string(name) })
		}
		if queueNamePattern().MatchString(string(name)) && !slices.Contains(s.QueueNames(), name) && slices.ContainsFunc(s.Rules, tests) {
			s.Queues = append(s.Queues, Queue{Name: name})
		}
	}
}
