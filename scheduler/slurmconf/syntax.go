// Package slurmconf reads a slurm.conf and its gres.conf, and translates them into Tessel's settings.
package slurmconf

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/script"
	"github.com/tessel-scheduler/tessel/scheduler/textfile"
)

var fileLimit = textfile.Limit{Size: 8 * inventory.MiB, Remedy: "check that it is a file of Slurm's settings"}

// maxFiles bounds what Include lines lead to, and so ends a file that includes itself.
const maxFiles = 1000

// place is a line of a file.
type place struct {
	file string
	line int
}

func (p place) String() string { return fmt.Sprint(p.file, ":", p.line) }

// setting is one Key=Value.
type setting struct {
	place
	key, value string
	// handled means that it was translated, or that its loss has been pointed out.
	handled bool
}

func (s *setting) is(key string) bool { return strings.EqualFold(s.key, key) }

func (s *setting) errorf(err error) error { return fmt.Errorf("%s: %s: %w", s.place, s.key, err) }

// settings are those of a line, or of several. Where a key is repeated, the last counts.
type settings []*setting

// peek gives nil if the key is not set.
func (s settings) peek(key string) *setting {
	for _, one := range slices.Backward(s) {
		if one.is(key) {
			return one
		}
	}
	return nil
}

// take is peek, and marks the key as handled.
func (s settings) take(key string) *setting {
	for _, one := range s {
		one.handled = one.handled || one.is(key)
	}
	return s.peek(key)
}

// text takes a key's value, which is "" if it is not set.
func (s settings) text(key string) string {
	if one := s.take(key); one != nil {
		return one.value
	}
	return ""
}

var (
	keyAndValue = script.Regexp(`^\s*([A-Za-z][\w.]*)\s*[+-]?=\s*(?:"([^"]*)"|((?:[^\s"]\S*)?))(?:\s+|$)`)
	// Without this, `Nodes= Default=YES` would name a node.
	emptyValue  = script.Regexp(`^\s*([A-Za-z][\w.]*)=\s+()()[A-Za-z]\w*=`)
	includeLine = script.Regexp(`(?i)^include\s+"?([^"=]+?)"?$`)
	comment     = script.Regexp(`(^|[^\\])#.*`)
	firstKeys   = script.Regexp(`(?im)^\s*(nodename|partitionname|clustername|slurmctldhost|controlmachine)\s*=`)
)

// Is reports whether a file looks like a slurm.conf.
func Is(source textfile.Source) bool { return firstKeys().MatchString(source.Text) }

// reader gathers the lines of a file and of those that it includes.
type reader struct {
	// folder is that of the slurm.conf, which relative names start from.
	folder string
	files  int
	lines  []settings
}

func (r *reader) read(source textfile.Source) error {
	at, joined, number := place{file: source.Name}, "", 0
	for line := range strings.Lines(source.Text + "\n\n") {
		number++
		if joined == "" {
			at.line = number
		}
		line = strings.TrimSpace(strings.ReplaceAll(comment().ReplaceAllString(strings.TrimSuffix(line, "\n"), "$1"), `\#`, "#"))
		if start, continues := strings.CutSuffix(line, `\`); continues {
			joined += start
			continue
		}
		if err := r.readLine(at, joined+line); err != nil {
			return err
		}
		joined = ""
	}
	return nil
}

func (r *reader) readLine(at place, text string) error {
	if match := includeLine().FindStringSubmatch(text); match != nil {
		return r.include(at, match[1])
	}
	var line settings
	for text = strings.ReplaceAll(text, "\u00a0", " "); text != ""; {
		if match := emptyValue().FindStringSubmatchIndex(text); match != nil {
			line, text = append(line, &setting{place: at, key: text[match[2]:match[3]]}), text[match[4]:]
			continue
		}
		match := keyAndValue().FindStringSubmatch(text)
		if match == nil {
			return fmt.Errorf("%s: %.40q is not Key=Value; put straight quotes around a value with spaces, or a # before a comment", at, text)
		}
		line, text = append(line, &setting{place: at, key: match[1], value: match[2] + match[3]}), text[len(match[0]):]
	}
	if line != nil {
		r.lines = append(r.lines, line)
	}
	return nil
}

// include also looks beside the slurm.conf, since the files may have been copied from another machine.
func (r *reader) include(at place, name string) error {
	for _, line := range r.lines {
		if cluster := line.peek("ClusterName"); cluster != nil {
			name = strings.ReplaceAll(name, "%c", cluster.value)
		}
	}
	candidates := []string{filepath.Join(r.folder, name)}
	if filepath.IsAbs(name) {
		candidates = []string{name, filepath.Join(r.folder, filepath.Base(filepath.Dir(name)), filepath.Base(name)), filepath.Join(r.folder, filepath.Base(name))}
	}
	for _, pattern := range candidates {
		paths, _ := filepath.Glob(pattern) // A broken pattern matches nothing, which is reported below.
		for _, path := range paths {
			if r.files++; r.files > maxFiles {
				return fmt.Errorf("%s: more than %d files are included; check that %s does not include itself", at, maxFiles, name)
			}
			source, err := textfile.Open(path, fileLimit)
			if err == nil {
				err = r.read(source)
			}
			if err != nil {
				return err
			}
		}
		if len(paths) > 0 {
			return nil
		}
	}
	return fmt.Errorf("%s: the included file %s is missing; copy it into %s", at, name, r.folder)
}
