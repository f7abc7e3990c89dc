// Package submit turns a script, flags and the caller's surroundings into a submission. It touches no file and no
// process: what it needs of those is passed in.
//
// Where several sources set the same field, the command line outranks #TESSEL lines, and those outrank other schedulers' directives.
package submit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Draft is a job on its way to being submitted.
type Draft struct {
	*script.Directives
	Program job.Program
	// Source is the script's file as it was named, or empty.
	Source string
	// LinesFile is that of --each-line. Its caller reads it, and takes any snapshot.
	LinesFile     string
	WantsSnapshot bool
	// grid has the axes of --grid, and sweep all of them.
	grid, sweep job.Sweep
	// choseGPUs means that a flag said how many it is to have, even if that is none.
	choseGPUs bool
}

// Read takes the script's directives, and puts submit's flags over them.
func (d *Draft) Read(flags *Flags, now time.Time) error {
	directives, err := script.Read(d.Program.Script, dialect.All(), now)
	if err == nil {
		err = d.take(directives, nil)
	}
	if err != nil {
		return d.Blame(err)
	}
	return d.PutOver(flags)
}

// PutOver puts submit's flags over what the draft has.
func (d *Draft) PutOver(flags *Flags) error {
	d.choseGPUs = d.choseGPUs || flags.Given("gpus")
	d.takeSweep(flags)
	return flags.putOver(d.Directives, nil)
}

// ForeignFlags are those of another scheduler's command. Read gives a script's directives with the flags over them,
// and the fields that the flags set.
type ForeignFlags interface {
	Read(text []byte, dialects []*script.Dialect) (*script.Directives, []job.Field, error)
}

// ReadUnder takes the script's directives, and puts the flags of qsub, sbatch or their like over them.
func (d *Draft) ReadUnder(flags ForeignFlags) error {
	directives, outranking, err := flags.Read(d.Program.Script, dialect.All())
	if err == nil {
		err = d.take(directives, outranking)
	}
	d.choseGPUs = d.choseGPUs || slices.Contains(outranking, job.FieldGPUs)
	return d.Blame(err)
}

// take adds the usual amounts to the directives, and then the #TESSEL lines.
func (d *Draft) take(directives *script.Directives, outranked []job.Field) error {
	d.Directives = directives
	request := &d.Request
	if err := job.CheckZone(); err != nil && !request.Begin.IsZero() {
		return err
	}
	request.Nodes = max(request.Nodes, 1)
	request.Grace = cmp.Or(request.Grace, job.DefaultGrace)
	if len(d.Own) == 0 {
		return nil
	}
	own, err := readOwnLines(d.Own)
	if err == nil {
		d.choseGPUs = own.Given("gpus")
		d.takeSweep(own)
		err = own.putOver(d.Directives, outranked)
	}
	request.Origin.Queue = request.Queue
	return err
}

// Blame names the script in an error that is about one of its lines.
func (d *Draft) Blame(err error) error {
	if located, ok := errors.AsType[*script.Error](err); ok && located.Line > 0 {
		return fmt.Errorf("%s, %w", d.Program.Args[0], err)
	}
	return err
}
