package script

import (
	"errors"
	"strings"
	"sync"
)

// replacing gives each character of a set one replacement. Unlike strings.Map, it leaves bytes that are not UTF-8,
// which a path may hold.
func replacing(sets ...string) func(string) string {
	replacer := sync.OnceValue(func() *strings.Replacer {
		var pairs []string
		for i := 0; i < len(sets); i += 2 {
			for _, c := range sets[i] {
				pairs = append(pairs, string(c), sets[i+1])
			}
		}
		return strings.NewReplacer(pairs...)
	})
	return func(text string) string { return replacer().Replace(text) }
}

// These undo what a web page or a word processor makes of plain characters.
var (
	PlainDashes = replacing("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\uff0d", "-")
	plainText   = replacing("“”„‟″", `"`, "‘’‚‛′", "'", "\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\u00ad", "",
		"\t\v\f\r\u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000", " ")
)

// Words splits as a shell would, but expands nothing. An unquoted # starts a comment.
func (d Directive) Words() (words []string, err error) {
	var word strings.Builder
	var quote byte
	begun, escaped := false, false
	for _, c := range []byte(strings.TrimRight(d.Text, `\`) + " ") {
		switch {
		case escaped:
			if quote != 0 && !strings.ContainsRune(`"\$`, rune(c)) {
				word.WriteByte('\\')
			}
			word.WriteByte(c)
			escaped = false
		case c == '\\' && quote != '\'':
			begun, escaped = true, true
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word.WriteByte(c)
		case c == '"' || c == '\'':
			begun, quote = true, c
		case c == ' ' || c == '#':
			if begun {
				words = append(words, MendDashes(word.String()))
			}
			word.Reset()
			if c == '#' {
				return words, nil
			}
			begun = false
		default:
			begun = true
			word.WriteByte(c)
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed; add the other " + string(quote))
	}
	return words, nil
}

// MendDashes gives an option's name plain dashes. A long one stands for either one or two, so the
// dialects that have two try that too.
func MendDashes(word string) string {
	name, _, _ := strings.Cut(word, "=")
	if plain := PlainDashes(name); strings.HasPrefix(plain, "-") {
		return plain + word[len(name):]
	}
	return word
}

// JoinWords adds each word to the one before it, with the glue between them, if it goes on from that.
func JoinWords(words []string, glue string, goesOn func(before []string, word string) bool) (joined []string) {
	for _, word := range words {
		if last := len(joined) - 1; last > 0 && !strings.HasPrefix(word, "-") && goesOn(joined, word) {
			joined[last] += glue + word
		} else {
			joined = append(joined, word)
		}
	}
	return joined
}

// IsValueOf reports whether the last of the words is the value of an option.
func IsValueOf(option string, words []string) bool { return words[len(words)-2] == option }
