package store

import (
	"bytes"
	"database/sql"
	"encoding/hex"
	"reflect"
	"strings"
	"unicode/utf8"
)

// PostgreSQL refuses NUL and invalid UTF-8 in text, and cannot parse JSON that has \u0000. One such string
// would fail a whole batch. So each such byte, or that backslash, is stored as a mark and two hex digits.
const (
	mark    = "\uffff" // Unicode sets it aside for this kind of use.
	jsonNUL = `\u0000`
)

func escape(text string) string {
	if utf8.ValidString(text) && !strings.Contains(text, "\x00") && !strings.Contains(text, mark) && !strings.Contains(text, jsonNUL) {
		return text
	}
	var out []byte
	for text != "" {
		character, size := utf8.DecodeRuneInString(text)
		if strings.HasPrefix(text, `\\`) {
			size = 2 // In JSON, the second backslash of a pair does not begin an escape.
		}
		if character == 0 || character == utf8.RuneError && size == 1 || strings.HasPrefix(text, mark) || strings.HasPrefix(text, jsonNUL) {
			out, size = hex.AppendEncode(append(out, mark...), []byte{text[0]}), 1
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return string(out)
}

func unescape(text string) string {
	if !strings.Contains(text, mark) {
		return text
	}
	pieces := strings.Split(text, mark)
	for i, piece := range pieces[1:] {
		if plain, err := hex.DecodeString(piece[:min(len(piece), 2)]); err == nil && len(plain) == 1 {
			pieces[i+1] = string(plain) + piece[2:]
		}
	}
	return strings.Join(pieces, "")
}

// unescapingScanner gives text back as it was before it was stored.
type unescapingScanner struct{ scanner }

func (u unescapingScanner) Scan(into ...any) error {
	if err := u.scanner.Scan(into...); err != nil {
		return err
	}
	for _, target := range into {
		if record, ok := target.(*sql.RawBytes); ok && bytes.Contains(*record, []byte(mark)) {
			*record = sql.RawBytes(unescape(string(*record)))
		} else if value := reflect.ValueOf(target).Elem(); value.Kind() == reflect.String {
			value.SetString(unescape(value.String()))
		}
	}
	return nil
}
