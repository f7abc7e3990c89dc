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
func suggestKey(unknown toml.Key) string {
	last := func(key toml.Key) string { return key[len(key)-1] }
	distance := func(key toml.Key) int {
		doubled := 2 * levenshtein.ComputeDistance(last(key), last(unknown))
		if key[0] != unknown[0] { // On a tie, prefer a key in the same table.
			return doubled + 1
		}
		return doubled
	}
	best := slices.MinFunc(knownKeys(reflect.TypeFor[Config](), nil), func(a, b toml.Key) int {
		return distance(a) - distance(b)
	})
	switch {
	case last(best) != last(unknown):
		return fmt.Sprintf("the nearest known key is %q", best.String())
	case len(best) == 1:
		return fmt.Sprintf("%q belongs at the top of the file, before any table", last(best))
	case len(best) > 2:
		return fmt.Sprintf("%q belongs in %s = { ... }, under [[%s]]", last(best), best[1], best[0])
	case slices.Contains([]string{"node", "queue", "user", "account", "rule"}, best[0]):
		return fmt.Sprintf("%q belongs under [[%s]]", last(best), best[0])
	default:
		return fmt.Sprintf("%q belongs under [%s]", last(best), best[:len(best)-1])
	}
}
