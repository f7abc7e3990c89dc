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

// Option is what a flag does with its value.
type Option struct {
	// Words is how many values follow it. They reach set with spaces between them.
	Words int
	// Optional means that a value counts only after an equals sign.
	Optional bool
	// Loose means that stray words after it are a comment, since they cannot be part of an amount.
	Loose bool
	Set   func(string) error
}

// Switch is an option that takes no value.
func Switch(set func()) Option {
	return Option{Set: func(string) error {
		set()
		return nil
	}}
}

// Valued is an option that takes one value.
func Valued(set func(string) error) Option { return Option{Words: 1, Set: set} }

// WithComment lets stray words follow an option, as a comment.
func WithComment(o Option) Option {
	o.Loose = true
	return o
}

// Into is an option that stores its value as it is.
func Into[T ~string](target *T) Option {
	return Valued(func(value string) error {
		*target = T(value)
		return nil
	})
}

// Parsed is an option that stores what a parser makes of its value.
func Parsed[T any](target *T, parse func(string) (T, error)) Option {
	return Valued(func(value string) (err error) {
		*target, err = parse(value)
		return err
	})
}

// Options has options by their names, without dashes.
type Options map[string]Option

// Add gives several names, with spaces between them, one option.
func (t Options) Add(names string, o Option) {
	for name := range strings.FieldsSeq(names) {
		t[name] = o
	}
}

func (t Options) arity(name string) (getopt.Arity, bool) {
	o, known := t[name]
	return getopt.Arity{Words: o.Words, Optional: o.Optional}, known
}

// Next reads the option that some words begin with, and gives those that remain.
func (t Options) Next(words []string, find getopt.Finder) (getopt.Option, []string, error) {
	return getopt.Lookup(t.arity).Next(words, find)
}

// ReadOptions applies options until a word that is none, and gives the words from there.
// With a set of those that were seen, the first of two that are the same wins.
func (r *Reader) ReadOptions(words []string, options Options, find getopt.Finder, seen map[string]bool) ([]string, error) {
	for len(words) > 0 && getopt.IsOption(words[0]) {
		given, remaining, err := options.Next(words, find)
		r.Text, words = given.Text, remaining
		if err != nil {
			return nil, err
		}
		o := options[given.Name]
		if o.Loose && r.Line > 0 {
			words = r.skipStrays(words)
		}
		if seen[given.Name] {
			r.Ignore(EarlierCounts)
			continue
		}
		if _, repeats := seen[given.Name]; seen != nil && !repeats {
			seen[given.Name] = true
		}
		if err := o.Set(given.Value); err != nil {
			return nil, err
		}
	}
	return words, nil
}

func (r *Reader) skipStrays(words []string) []string {
	end := 0
	for end < len(words) && !strings.HasPrefix(words[end], "-") && !strings.ContainsAny(words[end], "=[") {
		end++
	}
	if end > 0 {
		r.IgnoreText(strings.Join(words[:end], " "), "it is no option, so it is taken as a comment")
	}
	return words[end:]
}

// ReadLine is readOptions for a directive, which holds nothing else.
func (r *Reader) ReadLine(words []string, options Options, find getopt.Finder, seen map[string]bool) error {
	rest, err := r.ReadOptions(words, options, find, seen)
	if err == nil && len(rest) > 0 {
		r.Text = strings.Join(words, " ")
		return fmt.Errorf("%.60q is not an option; take out a stray space, put quotes around a value, or put # before a comment", rest[0])
	}
	return err
}

// Repeatable is the start of a set of seen options, in which these never count as seen.
func Repeatable(names string) map[string]bool {
	seen := map[string]bool{}
	for name := range strings.FieldsSeq(names) {
		seen[name] = false
	}
	return seen
}

// FindLetter finds an option as getopt does, but drops an equals sign before its value.
func (t Options) FindLetter(word string) (getopt.Match, error) {
	match, err := getopt.Lookup(t.arity).Letter(word)
	if err != nil {
		return getopt.Match{}, t.UnknownError(strings.TrimLeft(word, "-"))
	}
	match.Value = strings.TrimPrefix(match.Value, "=")
	return match, nil
}

// FindWord finds an option whose whole name follows one dash, or a single letter with its value attached.
// Most letters also begin long names, so a value of letters would hide a slip.
func (t Options) FindWord(word string) (getopt.Match, error) {
	name := strings.TrimLeft(word, "-")
	if _, known := t[name]; known {
		return getopt.Match{Name: name}, nil
	}
	if len(name) > 1 && t[name[:1]].Words == 1 && (!IsLetter(name[1]) || IsOneOf(name[:1], "J P R q")) {
		return t.FindLetter("-" + name)
	}
	return getopt.Match{}, t.UnknownError(name)
}

// IsLetter knows only ASCII's.
func IsLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

// UnknownError is the error for an option that the table lacks.
func (t Options) UnknownError(name string) error {
	name, _, _ = strings.Cut(name, "=")
	if near := NearestName(name, slices.Sorted(maps.Keys(t))); near != "" {
		return fmt.Errorf("Tessel does not know this option; the nearest is %q", near) //nolint:staticcheck // It is a name.
	}
	return errors.New("Tessel does not know this option, and it could change what the job gets; mend it, " + OrSkip) //nolint:staticcheck // Likewise.
}

// NearestName gives a known name that a slip of the hand would turn into this one, or "".
func NearestName(name string, known []string) string {
	for most := 1; most <= min(len(name)/4+1, 2) && len(name) > 2 && len(name) < 64; most++ {
		for _, other := range known {
			if len(other) > 2 && levenshtein.ComputeDistance(name, other) <= most {
				return other
			}
		}
	}
	return ""
}
