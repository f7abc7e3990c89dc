package replay

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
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

// Open reads a file as editors and spreadsheets save it, or compressed with gzip.
func Open(path string) (Source, error) {
	file, err := os.Open(path)
	if err != nil {
		return Source{}, err
	}
	defer file.Close()
	data, err := readBounded(file)
	if err != nil {
		return Source{}, fmt.Errorf("%s: %w", path, err)
	}
	text, err := decode(data)
	if err != nil {
		return Source{}, fmt.Errorf("%s: %w", path, err)
	}
	return Source{path, text}, nil
}

// MaxFile bounds an input, also once it is unzipped. It is room for some two million jobs.
const MaxFile = 256 * inventory.MiB

func readBounded(from io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, int64(MaxFile)+1))
	if inventory.Bytes(len(data)) > MaxFile {
		return nil, fmt.Errorf("it is over the limit of %s; replay a shorter period", MaxFile)
	}
	return data, err
}

func decode(data []byte) (text string, err error) {
	if bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		unzipped, err := gzip.NewReader(bytes.NewReader(data))
		if err == nil {
			data, err = readBounded(unzipped)
		}
		if err != nil {
			return "", err
		}
	}
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")) {
		return "", errors.New("it is a workbook or an archive; save the sheet as CSV")
	}
	var usual transform.Transformer = transform.Nop
	switch {
	case len(data) > 1 && data[1] == 0:
		usual = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case len(data) > 1 && data[0] == 0:
		usual = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	case !utf8.Valid(data):
		usual = charmap.Windows1252.NewDecoder()
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(usual), data); err != nil {
		return "", err
	}
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\ufeff", "", "\u200b", "", "\x1a", "").Replace(string(data)), nil
}

func (s Source) errorAt(line int, format string, values ...any) error {
	return fmt.Errorf("%s:%d: %w", s.Name, line, fmt.Errorf(format, values...))
}
