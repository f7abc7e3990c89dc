// Package textfile reads the text files that users bring, as their editors and spreadsheets save them.
package textfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Source is an input file, decoded.
type Source struct {
	Name string
	// Text is UTF-8, with Unix line ends.
	Text string
}

// Open reads a file in UTF-8, or in UTF-16 with a byte order mark. The file may be compressed with gzip.
func Open(path string, limit Limit) (Source, error) {
	file, err := os.Open(path)
	if err != nil {
		return Source{}, err
	}
	defer file.Close()
	data, err := limit.read(file)
	if err != nil {
		return Source{}, fmt.Errorf("%s: %w", path, err)
	}
	text, err := decode(data, limit)
	if err != nil {
		return Source{}, fmt.Errorf("%s: %w", path, err)
	}
	return Source{path, text}, nil
}

// Limit bounds a file, also once it is unzipped.
type Limit struct {
	Size inventory.Bytes
	// Remedy says what to do about a larger one.
	Remedy string
}

func (l Limit) read(from io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, int64(l.Size)+1))
	if inventory.Bytes(len(data)) > l.Size {
		return nil, fmt.Errorf("it is over the limit of %s; %s", l.Size, l.Remedy)
	}
	return data, err
}

func decode(data []byte, limit Limit) (text string, err error) {
	if bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		unzipped, err := gzip.NewReader(bytes.NewReader(data))
		if err == nil {
			data, err = limit.read(unzipped)
		}
		if err != nil {
			return "", err
		}
	}
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")) {
		return "", errors.New("it is a workbook or an archive; save the sheet as CSV")
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", err
	}
	text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\ufeff", "", "\u200b", "", "\x1a", "").Replace(string(decoded))
	return text, checkText(text, utf8.Valid(data))
}

// checkText names the first line that could not be decoded.
func checkText(text string, wasUTF8 bool) error {
	const remedy = `save the file as UTF-8 (in a spreadsheet, "CSV UTF-8"), or convert it with iconv`
	number := 0
	for line := range strings.Lines(text) {
		number++
		switch {
		case strings.ContainsRune(line, 0):
			return fmt.Errorf("line %d has a NUL byte, so it is not text, or is UTF-16 with no byte order mark; %s", number, remedy)
		// This finds both invalid UTF-8 and the character that the decoder puts in place of invalid UTF-16.
		case !wasUTF8 && strings.ContainsRune(line, utf8.RuneError):
			return fmt.Errorf("line %d is not valid UTF-8 or UTF-16, and may be in an encoding such as Windows-1252; %s", number, remedy)
		}
	}
	return nil
}

// ErrorAt gives an error that names the file and a line.
func (s Source) ErrorAt(line int, format string, values ...any) error {
	return fmt.Errorf("%s:%d: %w", s.Name, line, fmt.Errorf(format, values...))
}
