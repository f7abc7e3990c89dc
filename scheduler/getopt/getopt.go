// Package getopt splits words into options and their values, for batch directives and for other schedulers' commands.
package getopt

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// These say what is wrong with an option. The caller names the option.
var (
	ErrUnknown         = errors.New("there is no such option")
	ErrMissingValue    = errors.New("its value is missing; add one")
	ErrUnexpectedValue = errors.New("it takes no value; leave that out")
)

// Arity says what values an option takes. The zero Arity is that of a switch.
type Arity struct {
	// Words is how many values follow the option.
	Words int
	// Optional means that a value counts only if it is in the option's own word.
	Optional bool
}

func (a Arity) isSwitch() bool { return a == Arity{} }

// Match is an option as one word gives it.
type Match struct {
	// Name has no dashes.
	Name  string
	Value string
	// Attached means that the word also holds the value, which may be empty.
	Attached bool
	// Rest is more single letters in the same word.
	Rest string
}

// Option is a Match with all of its values, which have spaces between them.
type Option struct {
	Match
	// Text is the words that the option came from, for messages.
	Text string
}

// Lookup gives the arity of the option with a name, and reports whether there is such an option.
type Lookup func(name string) (arity Arity, known bool)

// Finder says which option a word names. Each dialect has its own rules for that.
type Finder func(word string) (Match, error)

// IsOption is false for an operand, for "-" and for "--".
func IsOption(word string) bool { return len(word) > 1 && word[0] == '-' && word != "--" }

// Letter is the Finder of POSIX getopt. The Match has the letter as its name even if that is unknown.
func (lookup Lookup) Letter(word string) (Match, error) {
	_, size := utf8.DecodeRuneInString(word[1:])
	name, rest := word[1:1+size], word[1+size:]
	arity, known := lookup(name)
	switch {
	case !known:
		return Match{Name: name}, ErrUnknown
	case arity.isSwitch():
		return Match{Name: name, Rest: rest}, nil
	}
	return Match{Name: name, Value: rest, Attached: rest != ""}, nil
}

// Next reads the option that words begin with, and gives the words that remain.
// Letters that were bundled after the option come first among those, behind a dash of their own.
func (lookup Lookup) Next(words []string, find Finder) (option Option, remaining []string, err error) {
	match, err := find(words[0])
	option = Option{Match: match, Text: words[0]}
	if err != nil {
		return option, nil, err
	}
	arity, _ := lookup(match.Name)
	if match.Attached && arity.isSwitch() {
		return option, nil, ErrUnexpectedValue
	}
	taken := 1
	if !match.Attached && arity.Words > 0 {
		taken += arity.Words
		if len(words) < taken {
			return option, nil, ErrMissingValue
		}
		option.Value, option.Text = strings.Join(words[1:taken], " "), strings.Join(words[:taken], " ")
	}
	remaining = words[taken:]
	if match.Rest != "" {
		remaining = append([]string{"-" + match.Rest}, remaining...)
	}
	return option, remaining, nil
}
