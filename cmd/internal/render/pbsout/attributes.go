// Package pbsout prints jobs, queues and nodes as OpenPBS does. Workflow tools parse this, so an id is never cut short,
// and no line is wrapped.
package pbsout

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Version is that of the OpenPBS whose output this follows.
const Version = "23.06.06"

// attribute has a name such as Resource_List.ncpus.
type attribute struct {
	name, value string
	number      bool
}

// Object is a job, a queue, a node or the server.
type Object struct {
	name       string
	attributes []attribute
}

// text leaves out a value that is empty.
func (o *Object) text(name, value string) {
	if value != "" {
		o.attributes = append(o.attributes, attribute{name, job.Printable(value), false})
	}
}

func number[T ~int | ~int32 | ~int64 | ~float64](o *Object, name string, value T) {
	o.attributes = append(o.attributes, attribute{name, fmt.Sprint(value), true})
}

func (o *Object) moment(name string, at time.Time) {
	if !at.IsZero() {
		o.text(name, at.Local().Format(time.ANSIC))
	}
}

func (o *Object) size(name string, size inventory.Bytes) {
	if size > 0 {
		o.text(name, formatSize(size))
	}
}

func formatSize(size inventory.Bytes) string {
	for i, unit := range []inventory.Bytes{inventory.GiB, inventory.MiB} {
		if size%unit == 0 && size > 0 {
			return fmt.Sprint(int64(size/unit), []string{"gb", "mb"}[i])
		}
	}
	return fmt.Sprint(int64((size+inventory.KiB-1)/inventory.KiB), "kb")
}

func clock(length time.Duration) string {
	seconds := int64(max(length, 0) / time.Second)
	return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

// Kind is what a list of objects is of.
type Kind struct {
	heading, indent, key string
}

// The kinds.
var (
	Jobs    = Kind{"Job Id: ", "    ", "Jobs"}
	Queues  = Kind{"Queue: ", "    ", "Queue"}
	Servers = Kind{"Server: ", "    ", "Server"}
	Nodes   = Kind{"", "     ", "nodes"}
)

// Format is the value of -F, or "" for plain text.
type Format string

// The formats.
const (
	JSON Format = "json"
	DSV  Format = "dsv"
)

// Print gives every attribute of each object.
func (k Kind) Print(out io.Writer, objects []*Object, format Format, now time.Time) error {
	var text bytes.Buffer
	if format == JSON {
		if err := json.Indent(&text, k.compact(objects, now), "", "    "); err != nil {
			return err
		}
		objects = nil
	}
	for _, o := range objects {
		between, assigns, end := "\n"+k.indent, " = ", "\n\n"
		if format == DSV {
			between, assigns, end = "|", "=", "\n"
		}
		text.WriteString(k.heading + o.name)
		for _, a := range o.attributes {
			if format == DSV {
				a.value = strings.ReplaceAll(a.value, "|", `\|`)
			}
			text.WriteString(between + a.name + assigns + a.value)
		}
		text.WriteString(end)
	}
	_, err := text.WriteTo(out)
	return err
}

// compact nests each name that has a dot, and keeps the order.
func (k Kind) compact(objects []*Object, now time.Time) []byte {
	quote := func(text string) string {
		quoted, _ := json.Marshal(text) // Any string will do.
		return string(quoted)
	}
	entries := make([]string, len(objects))
	for i, o := range objects {
		var names []string
		values := map[string][]string{}
		for _, a := range o.attributes {
			outer, inner, nested := strings.Cut(a.name, ".")
			if !a.number {
				a.value = quote(a.value)
			}
			if nested {
				outer, a.value = outer+".", quote(inner)+":"+a.value
			}
			if values[outer] == nil {
				names = append(names, outer)
			}
			values[outer] = append(values[outer], a.value)
		}
		for n, name := range names {
			if outer, nested := strings.CutSuffix(name, "."); nested {
				names[n] = quote(outer) + ":{" + strings.Join(values[name], ",") + "}"
			} else {
				names[n] = quote(name) + ":" + values[name][0]
			}
		}
		entries[i] = quote(o.name) + ":{" + strings.Join(names, ",") + "}"
	}
	return fmt.Appendf(nil, `{"timestamp":%d,"pbs_version":%q,"pbs_server":%q,%q:{%s}}`+"\n", now.Unix(), Version, job.Server, k.key, strings.Join(entries, ","))
}
