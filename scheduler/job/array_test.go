package job_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func TestSetAgreesWithAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func() []job.Ordinal {
			return slices.Sorted(slices.Values(rapid.SliceOfDistinct(rapid.Map(rapid.Int32Range(0, 15), func(i int32) job.Ordinal { return job.Ordinal(i) }), rapid.ID).Draw(t, "members")))
		}
		a, b := draw(), draw()
		x, y := job.SetOf(a), job.SetOf(b)
		for i, got := range []job.Set{x.Plus(y), x.Minus(y), x.Within(y)} {
			var want []job.Ordinal
			for m := range job.Ordinal(17) {
				inA, inB := slices.Contains(a, m), slices.Contains(b, m)
				if in := []bool{inA || inB, inA && !inB, inA && inB}[i]; got.Has(m) != in {
					t.Fatalf("operation %d on %v and %v gives %v", i, x, y, got)
				} else if in {
					want = append(want, m)
				}
			}
			if !slices.Equal(got, job.SetOf(want)) || got.Count() != len(want) || !slices.Equal(slices.Collect(got.All()), want) {
				t.Fatalf("%v is not %v", got, want)
			}
		}
	})
}

func TestArraysCoverEachIndexOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var items, singles []string
		var want, got []int
		for range rapid.IntRange(1, 4).Draw(t, "ranges") {
			first := rapid.SampledFrom([]int{0, math.MaxInt32 - 20}).Draw(t, "base") + rapid.IntRange(0, 20).Draw(t, "first")
			last, step := min(first+rapid.IntRange(0, 20).Draw(t, "span"), math.MaxInt32), rapid.SampledFrom([]int{1, 2, 3, math.MaxInt32}).Draw(t, "step")
			for items = append(items, fmt.Sprintf("%d-%d:%d", first, last, step)); first <= last; first += step {
				want, singles = append(want, first), append(singles, fmt.Sprint(first))
			}
		}
		array, err := job.ParseArray(strings.Join(items, ", ") + "%3")
		again, _ := job.ParseArray(array.Text())
		listed, _ := job.ParseArray(strings.Join(singles, ","))
		other, _ := job.ParseArray(strings.Join(singles, ",") + ",77")
		if err != nil || again.Text() != array.Text() || !array.SameMembers(&listed) || array.SameMembers(&other) {
			t.Fatal(array.Text(), again.Text(), err)
		}
		array.Chunk = rapid.SampledFrom([]int{0, 2, 5, job.MaxMembers}).Draw(t, "chunk")
		for member := range job.Ordinal(array.Count()) {
			covers := array.At(member)
			for i := int(covers.First); i <= int(covers.Last); i += int(covers.Step) {
				found, own := array.Find(job.Index(i))
				got = append(got, i)
				if own != (i == int(covers.First)) || own && found != member {
					t.Fatalf("index %d of member %d is found as %d, %v", i, member, found, own)
				}
			}
		}
		slices.Sort(want)
		if !slices.Equal(got, slices.Compact(want)) {
			t.Fatalf("%s covers %v", array.Text(), got)
		}
	})
}

func TestBadArraysAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"": "not an index", "1 2": "not an index", "1,": "not an index", "5-1": "runs backwards", "1-5:0": "step of 0",
		"2147483648": "too large", "0-2147483647": "the most is 10000000", "1-5%": "what follows", "1-5%0": "what follows",
	} {
		if _, err := job.ParseArray(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
	// Times the step, this chunk would overflow to 0.
	request := job.Request{Nodes: 1, Array: job.Array{Ranges: []job.Range{{First: 0, Last: 8, Step: 4}}, Chunk: 1 << 62}}
	if request.Check() == nil {
		t.Error("a huge chunk passes")
	}
}
