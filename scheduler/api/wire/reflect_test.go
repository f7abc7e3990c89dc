package wire_test

import (
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// filler gives every field a value of its own, so that a field that is lost, or sent in another's place, shows.
type filler struct {
	t *testing.T
	// values and flags count what has been filled.
	values, flags int
	// falseFlag is the number, from 1, of the one bool to leave false. Two that are both true could be swapped unseen.
	falseFlag int
}

func (f *filler) fill(v reflect.Value) {
	f.values++
	n := 1 + f.values%250 // It fits the smallest integer type, and is never zero.
	switch v.Type() {
	case reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(1_800_000_000+int64(n), int64(n)).UTC()))
	case reflect.TypeFor[time.Duration]():
		v.SetInt(int64(time.Duration(n) * time.Millisecond))
	case reflect.TypeFor[job.ID]():
		v.Set(reflect.ValueOf(job.ID{Number: job.Number(n), Index: job.Index(n + 1), Member: true}))
	case reflect.TypeFor[inventory.Share]():
		v.SetInt(int64(inventory.WholeGPU) / int64(n))
	case reflect.TypeFor[job.State]():
		v.SetString(string(job.States()[n%len(job.States())]))
	default:
		f.fillByKind(v, n)
	}
}

func (f *filler) fillByKind(v reflect.Value, n int) {
	switch kind := v.Kind(); {
	case v.CanInt():
		v.SetInt(int64(n))
	case v.CanUint():
		v.SetUint(uint64(n))
	case v.CanFloat():
		v.SetFloat(float64(n) + 0.5)
	case kind == reflect.Bool:
		f.flags++
		v.SetBool(f.flags != f.falseFlag)
	case kind == reflect.String:
		v.SetString("text" + strconv.Itoa(f.values))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem())
	case kind == reflect.Slice || kind == reflect.Array:
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		}
		for i := range v.Len() {
			f.fill(v.Index(i))
		}
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		f.fill(key)
		f.fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				f.fill(value)
			}
		}
	default:
		f.t.Fatalf("the test cannot fill a %s; add a case for it", v.Type())
	}
}

// comparison finds the fields that differ after a round trip.
type comparison struct {
	// lost has the full path of each field that differs and is not in notSent.
	lost map[string]bool
	// excused has the entries of notSent whose field differed.
	excused map[string]bool
}

// compare takes the names that the value goes by: its path from each struct that encloses it, the outermost first.
func (c *comparison) compare(sent, received reflect.Value, names []string) {
	if reflect.DeepEqual(sent.Interface(), received.Interface()) {
		return
	}
	for _, name := range names {
		if _, listed := notSent[name]; listed {
			c.excused[name] = true
			return
		}
	}
	switch kind := sent.Kind(); {
	case kind == reflect.Pointer && !sent.IsNil() && !received.IsNil():
		c.compare(sent.Elem(), received.Elem(), names)
	case kind == reflect.Slice && sent.Len() == received.Len():
		for i := range sent.Len() {
			c.compare(sent.Index(i), received.Index(i), names)
		}
	case kind == reflect.Struct && sent.Type() != reflect.TypeFor[time.Time]():
		for field, value := range sent.Fields() {
			var fieldNames []string
			for _, name := range names {
				fieldNames = append(fieldNames, name+"."+field.Name)
			}
			if field.IsExported() {
				c.compare(value, received.FieldByIndex(field.Index), append(fieldNames, sent.Type().String()+"."+field.Name))
			}
		}
	default:
		c.lost[names[0]] = true
	}
}
