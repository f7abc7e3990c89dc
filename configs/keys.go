package configs

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/agnivade/levenshtein"
)

func knownKeys(table reflect.Type, prefix toml.Key) (keys []toml.Key) {
	for field := range table.Fields() {
		key := append(slices.Clone(prefix), field.Tag.Get("toml"))
		inner := field.Type
		if inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		if field.Tag.Get("toml") == "" && field.Anonymous {
			keys = append(keys, knownKeys(inner, prefix)...)
		}
		if field.Tag.Get("toml") == "-" || field.Tag.Get("toml") == "" {
			continue
		}
		keys = append(keys, key)
		if inner.Kind() == reflect.Struct {
			keys = append(keys, knownKeys(inner, key)...)
		}
	}
	return keys
}

// checkCase refuses a known key in another case. The library takes it, and lets [[Queue]] overwrite [[queue]].
func checkCase(keys []toml.Key) error {
	known := knownKeys(reflect.TypeFor[Config](), nil)
	for _, key := range keys {
		for _, meant := range known {
			if typed := key[:min(len(key), len(meant))]; slices.EqualFunc(typed, meant, strings.EqualFold) && !slices.Equal(typed, meant) {
				return fmt.Errorf("unknown key %q; keys are in lower case, so the nearest known key is %q", typed.String(), meant.String())
			}
		}
	}
	return nil
}

// suggestKey compares only the last part of each key, so that it also finds a correct key in the wrong table.
func suggestKey(unknown toml.Key, writtenAsTable bool) string {
	last := func(key toml.Key) string { return key[len(key)-1] }
	distance := func(key toml.Key) int {
		doubled := 2 * levenshtein.ComputeDistance(last(key), last(unknown))
		if key[0] != unknown[0] { // On a tie, prefer a key in the same table.
			return doubled + 1
		}
		return doubled
	}
	known := knownKeys(reflect.TypeFor[Config](), nil)
	best := slices.MinFunc(known, func(a, b toml.Key) int { return distance(a) - distance(b) })
	if last(best) != last(unknown) {
		return fmt.Sprintf("the nearest known key is %q", best.String())
	}
	// A word such as queue is both a table of its own and a key of another table, so how it is written tells which was meant.
	var places []string
	for _, key := range known {
		if last(key) != last(unknown) {
			continue
		}
		meant := shapeOf(typeAt(reflect.TypeFor[Config](), key))
		if isOwnTable := len(key) == 1 && (meant == aTable || meant == someTables); isOwnTable && writtenAsTable {
			return fmt.Sprintf("it is a table of its own, with the heading %s", heading(key))
		} else if !isOwnTable && (len(key) < 3 || key[0] == unknown[0] || len(places) == 0) {
			places = append(places, placeOf(key))
		}
	}
	if len(places) == 0 {
		return fmt.Sprintf("there is a table %s, but it is no key of %s", heading(best), heading(unknown[:len(unknown)-1]))
	}
	if best[0] == unknown[0] {
		places = []string{placeOf(best)}
	}
	return fmt.Sprintf("%q belongs %s", last(unknown), strings.Join(places, ", or "))
}
