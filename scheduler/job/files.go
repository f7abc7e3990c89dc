package job

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

const maxPathBytes = 4095

// MaxPrefaceBytes bounds Files.Preface.
const MaxPrefaceBytes = 4096

// Files says where a job runs and writes. Paths are only ever opened as the job's owner.
type Files struct {
	Folder Raw `json:"folder"`
	// Stdout and Stderr are patterns until Job.Output. With no Stderr, both streams go to Stdout.
	Stdout Raw `json:"stdout,omitempty"`
	Stderr Raw `json:"stderr,omitempty"`
	// Stdin is a pattern too. Without it the job reads nothing.
	Stdin Raw `json:"stdin,omitempty"`
	// Append keeps what the files already hold.
	Append bool `json:"append,omitempty"`
	// Preface is lines for the top of standard error, with what the owner could not be told at submission.
	Preface string `json:"preface,omitempty"`
	// Source is the file that the script was copied from, and SourceHash is of its text at that time.
	Source     Raw       `json:"source,omitempty"`
	SourceHash Hash      `json:"source_hash,omitzero"`
	Container  Container `json:"container,omitzero"`
	Git        Git       `json:"git,omitzero"`
	Snapshot   Snapshot  `json:"snapshot,omitzero"`
}

// Check refuses paths that no kernel would take.
func (f Files) Check() error {
	if !filepath.IsAbs(string(f.Folder)) {
		return errors.New("the job's folder must be an absolute path")
	}
	if len(f.Preface) > MaxPrefaceBytes {
		return fmt.Errorf("the preface of the job's output may be at most %d bytes long", MaxPrefaceBytes)
	}
	for _, path := range []Raw{f.Folder, f.Stdout, f.Stderr, f.Stdin, f.Source, f.Snapshot.Root, f.Snapshot.Store} {
		if len(path) > maxPathBytes || strings.ContainsRune(string(path), 0) {
			return fmt.Errorf("%.60q is not a path: it holds a NUL or more than %d bytes", path, maxPathBytes)
		}
	}
	return cmp.Or(f.Container.Check(), f.checkCode())
}

// Output gives a job's files with their patterns expanded, and both paths absolute. It leaves %a in an
// array's, and %N until the job has a node.
func (j *Job) Output() Files { return j.OutputOn(0) }

// OutputOn is Output for the node of a rank. No two nodes write to one file, since appends from several
// clients of a network filesystem overwrite each other: the node's name is added where the path lacks it.
func (j *Job) OutputOn(rank int) Files {
	own := j.expandFiles(rank)
	if rank == 0 {
		return own
	}
	first := j.expandFiles(0)
	apart := func(path, ofFirst Raw) Raw {
		if path != ofFirst || strings.HasPrefix(string(path), "/dev/") && !strings.HasPrefix(string(path), "/dev/shm/") {
			return path
		}
		return path + "." + Raw(j.Last().Parts[rank].Node)
	}
	own.Stdout, own.Stderr = apart(own.Stdout, first.Stdout), apart(own.Stderr, first.Stderr)
	return own
}

func (j *Job) expandFiles(rank int) Files {
	values := map[byte]string{
		'%': "%", 'j': j.ID.Word(), 'J': j.ID.Word(), 'A': j.ID.Array().String(), 'a': "", 'u': j.Owner.Name, 'x': strings.ReplaceAll(j.Request.Name, "/", "_"),
	}
	if j.ID.Member {
		values['a'] = strconv.Itoa(int(j.ID.Index))
	} else if j.Members != nil {
		values['j'], values['J'], values['a'] = j.ID.Word()+"_%a", "%j", "%a"
	}
	if j.Alias != 0 {
		values['J'] = fmt.Sprint(j.Alias)
	}
	if last := j.Last(); last != nil {
		values['N'] = string(last.Parts[rank].Node)
	}
	f := j.Files
	inBraces := func(pattern Raw) Raw {
		if !strings.Contains(string(pattern), "{") {
			return pattern
		}
		placeholders := j.Placeholders()
		for _, parameter := range j.Parameters { // A value stays part of one file's name.
			placeholders[parameter.Name] = strings.NewReplacer(SnapshotPlaceholder+"/", "", "/", "_", "%", "%%").Replace(parameter.Value)
		}
		return Raw(placeholders.Expand(string(pattern)))
	}
	resolve := func(pattern Raw, suffix string) Raw {
		if pattern == "" || strings.HasSuffix(string(pattern), "/") {
			pattern += Raw("tessel-%j" + suffix)
		}
		path := expand(inBraces(pattern), values)
		if filepath.IsAbs(string(path)) {
			return path
		}
		// Not filepath.Join, which would fold "link/.." to a different folder than the kernel finds.
		return Raw(strings.TrimSuffix(string(f.Folder), "/")) + "/" + path
	}
	f.Stdout = resolve(f.Stdout, ".out")
	if f.Stdin != "" {
		f.Stdin = resolve(f.Stdin, ".in")
	}
	if f.Stderr == "" {
		f.Stderr = f.Stdout
	} else {
		f.Stderr = resolve(f.Stderr, ".err")
	}
	return f
}

var patternField = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%\d?[%jJAauxN]`) })

// expand pads a number with zeros to a width such as that of %4a.
func expand(pattern Raw, values map[byte]string) Raw {
	return Raw(patternField().ReplaceAllStringFunc(string(pattern), func(field string) string {
		value, known := values[field[len(field)-1]]
		if !known {
			return field
		}
		width, _ := strconv.Atoi(field[1 : len(field)-1])
		return padded(value, width)
	}))
}

// SharesFiles reports, for each stream, whether a member may write to the same file as another of its array.
func (j *Job) SharesFiles() (stdout, stderr bool) {
	other := func(index Index, changed string) Files {
		member := &Job{ID: ID{1, index, true}, Covers: Range{index, index, 1}, Submission: Submission{Files: j.Files}}
		for _, parameter := range j.Parameters {
			if parameter.Name == changed && changed != LineParameter { // Two lines may be the same.
				parameter.Value += "+"
			}
			member.Parameters = append(member.Parameters, parameter)
		}
		return member.Output()
	}
	first, axes := other(1, ""), j.Parameters
	if len(axes) == 0 {
		axes = Parameters{{}}
	}
	for _, axis := range axes {
		second := other(2, axis.Name)
		stdout, stderr = stdout || first.Stdout == second.Stdout, stderr || first.Stderr == second.Stderr
	}
	return stdout, stderr
}
