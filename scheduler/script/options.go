package script

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/tessel-scheduler/tessel/scheduler/getopt"
)

// option is what a flag does with its value.
type option struct {
	// words is how many values follow it. They reach set with spaces between them.
	words int
	// optional means that a value counts only after an equals sign.
	optional bool
	// loose means that stray words after it are a comment, since they cannot be part of an amount.
	loose bool
	set   func(string) error
}

func flag(set func()) option {
	return option{set: func(string) error {
		set()
		return nil
	}}
}

func valued(set func(string) error) option { return option{words: 1, set: set} }

func loose(o option) option {
	o.loose = true
	return o
}

func text[T ~string](target *T) option {
	return valued(func(value string) error {
		*target = T(value)
		return nil
	})
}

func parsed[T any](target *T, parse func(string) (T, error)) option {
	return valued(func(value string) (err error) {
		*target, err = parse(value)
		return err
	})
}

// table has options by their names, without dashes.
type table map[string]option

// add gives several names, with spaces between them, one option.
func (t table) add(names string, o option) {
	for name := range strings.FieldsSeq(names) {
		t[name] = o
	}
}

func (t table) arity(name string) (getopt.Arity, bool) {
	o, known := t[name]
	return getopt.Arity{Words: o.words, Optional: o.optional}, known
}

// readOptions applies options until a word that is none, and gives the words from there.
// With a set of those that were seen, the first of two that are the same wins.
func (r *reader) readOptions(words []string, options table, find getopt.Finder, seen map[string]bool) ([]string, error) {
	for len(words) > 0 && getopt.IsOption(words[0]) {
		given, remaining, err := getopt.Lookup(options.arity).Next(words, find)
		r.text, words = given.Text, remaining
		if err != nil {
			return nil, err
		}
		o := options[given.Name]
		if o.loose && r.line > 0 {
			words = r.skipStrays(words)
		}
		if seen[given.Name] {
			r.ignore(earlier)
			continue
		}
		if _, repeats := seen[given.Name]; seen != nil && !repeats {
			seen[given.Name] = true
		}
		if err := o.set(given.Value); err != nil {
			return nil, err
		}
	}
	return words, nil
}

func (r *reader) skipStrays(words []string) []string {
	end := 0
	for end < len(words) && !strings.HasPrefix(words[end], "-") && !strings.ContainsAny(words[end], "=[") {
		end++
	}
	if end > 0 {
		r.ignoreText(strings.Join(words[:end], " "), "it is no option, so it is taken as a comment")
	}
	return words[end:]
}

// readLine is readOptions for a directive, which holds nothing else.
func (r *reader) readLine(words []string, options table, find getopt.Finder, seen map[string]bool) error {
	rest, err := r.readOptions(words, options, find, seen)
	if err == nil && len(rest) > 0 {
		r.text = strings.Join(words, " ")
		return fmt.Errorf("%.60q is not an option; take out a stray space, put quotes around a value, or put # before a comment", rest[0])
	}
	return err
}

// repeatable is the start of a set of seen options, in which these never count as seen.
func repeatable(names string) map[string]bool {
	seen := map[string]bool{}
	for name := range strings.FieldsSeq(names) {
		seen[name] = false
	}
	return seen
}

// letter finds an option as getopt does, but drops an equals sign before its value.
func (t table) letter(word string) (getopt.Match, error) {
	match, err := getopt.Lookup(t.arity).Letter(word)
	if err != nil {
		return getopt.Match{}, t.unknown(strings.TrimLeft(word, "-"))
	}
	match.Value = strings.TrimPrefix(match.Value, "=")
	return match, nil
}

// word finds an option whose whole name follows one dash, or a single letter with its value attached.
// Most letters also begin long names, so a value of letters would hide a slip.
func (t table) word(word string) (getopt.Match, error) {
	name := strings.TrimLeft(word, "-")
	if _, known := t[name]; known {
		return getopt.Match{Name: name}, nil
	}
	if len(name) > 1 && t[name[:1]].words == 1 && (!isLetter(name[1]) || isOneOf(name[:1], "J P R q")) {
		return t.letter("-" + name)
	}
	return getopt.Match{}, t.unknown(name)
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

func (t table) unknown(name string) error {
	name, _, _ = strings.Cut(name, "=")
	if near := nearest(name, slices.Sorted(maps.Keys(t))); near != "" {
		return fmt.Errorf("Tessel does not know this option; the nearest is %q", near) //nolint:staticcheck // It is a name.
	}
	return errors.New("Tessel does not know this option, and it could change what the job gets; mend it, " + orSkip) //nolint:staticcheck // Likewise.
}

// nearest gives a known name that a slip of the hand would turn into this one, or "".
func nearest(name string, known []string) string {
	for most := 1; most <= min(len(name)/4+1, 2) && len(name) > 2 && len(name) < 64; most++ {
		for _, other := range known {
			if len(other) > 2 && levenshtein.ComputeDistance(name, other) <= most {
				return other
			}
		}
	}
	return ""
}
