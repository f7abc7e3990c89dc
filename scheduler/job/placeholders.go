package job

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// SnapshotPlaceholder stands for the top of an attempt's working copy.
const SnapshotPlaceholder = "{snapshot}"

var ownPlaceholders = []string{"index", "end", "step", "gpus", LineParameter, "snapshot"}

const namePattern = `[A-Za-z_][\w.-]{0,63}`

// placeholderPattern also matches a shell's ${name}, which is then left alone.
var placeholderPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$?\{(` + namePattern + `)(?::0(\d\d?))?\}`) })

// Placeholders maps the names that may stand in braces to their values.
type Placeholders map[string]string

// Expand leaves any other braces alone, and does not look into a value. As in {index:04}, a number can be padded with zeros.
func (p Placeholders) Expand(text string) string {
	if !strings.Contains(text, "{") {
		return text
	}
	return placeholderPattern().ReplaceAllStringFunc(text, func(field string) string {
		parts := placeholderPattern().FindStringSubmatch(field)
		value, known := p[parts[1]]
		if !known || field[0] == '$' {
			return field
		}
		width, _ := strconv.Atoi(parts[2])
		return padded(value, width)
	})
}

// padded leaves alone a value that is not a number.
func padded(value string, width int) string {
	if value == "" || strings.Trim(value, "0123456789") != "" {
		return value
	}
	return strings.Repeat("0", max(width-len(value), 0)) + value
}

// Mentions reports whether a name stands in braces in a text.
func Mentions[T ~string](text T, name string) bool {
	return Placeholders{name: ""}.Expand(string(text)) != string(text)
}

// Placeholders gives those of a job's latest attempt. A member must have its Parameters. An array itself has none.
func (j *Job) Placeholders() Placeholders {
	if j.Members != nil {
		return nil
	}
	values := Placeholders{"gpus": strconv.Itoa(j.Request.Devices())}
	if last := j.Last(); last != nil {
		values["gpus"] = strconv.Itoa(len(last.Parts[0].Devices))
		if j.Files.Snapshot.Root != "" {
			values["snapshot"] = j.Files.Snapshot.WorkingCopy(j.AttemptID())
		}
	}
	if j.ID.Member {
		frames := j.Frames()
		values["index"], values["end"], values["step"] = fmt.Sprint(frames.First), fmt.Sprint(frames.Last), fmt.Sprint(frames.Step)
	}
	for _, parameter := range j.Parameters {
		values[parameter.Name] = parameter.Value
		if top, found := values["snapshot"]; found { // Submission puts it in place of the work tree's path.
			values[parameter.Name] = strings.ReplaceAll(parameter.Value, SnapshotPlaceholder, top)
		}
	}
	return values
}

// Expanded gives a job with its values, which are put into its name.
func (j *Job) Expanded(values Parameters) *Job {
	if values == nil && !strings.Contains(j.Request.Name, "{") {
		return j
	}
	expanded := *j
	expanded.Parameters = values
	name := Printable(expanded.Placeholders().Expand(j.Request.Name))
	expanded.Request.Name = strings.ToValidUTF8(name[:min(len(name), MaxNameBytes)], "")
	return &expanded
}

// ExpandedArgs gives the arguments as a job gets them.
func (c *Command) ExpandedArgs(j *Job) []Raw {
	values := j.Placeholders()
	if line, found := values[LineParameter]; found && c.LinesAreCommands { // A grid's names count in it, and no others.
		ofGrid := Placeholders{}
		for _, parameter := range j.Parameters {
			ofGrid[parameter.Name] = values[parameter.Name]
		}
		delete(ofGrid, LineParameter)
		values[LineParameter] = ofGrid.Expand(line)
	}
	args := make([]Raw, len(c.Args))
	for i, arg := range c.Args {
		args[i] = Raw(values.Expand(string(arg)))
	}
	return args
}

// ExpandedFor gives the program as a job runs it.
func (p Program) ExpandedFor(j *Job) Program {
	p.Args = p.ExpandedArgs(j)
	if len(p.Expands) > 0 {
		values := j.Placeholders()
		p.Env = slices.Clone(p.Env)
		for i, variable := range p.Env {
			if slices.Contains(p.Expands, Raw(nameOf(variable))) {
				p.Env[i] = Raw(values.Expand(string(variable)))
			}
		}
	}
	return p
}
