package job

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Bounds on a program. The kernel allows about 2M of arguments and environment together.
const (
	MaxScript      = 8 * inventory.MiB
	MaxEnvironment = inventory.MiB
	MaxArguments   = inventory.MiB
	// MaxString is the kernel's bound on one argument or variable, with its closing NUL.
	MaxString = 128 * inventory.KiB
	maxLimits = 16
)

// Retention is how long events, and the programs and snapshots of ended jobs, are kept.
const Retention = 90 * Day

// Resource is one of the kernel's RLIMIT numbers.
type Resource int32

// Limit is a soft resource limit of the submitter's shell.
type Limit struct {
	Resource Resource `json:"resource"`
	Soft     uint64   `json:"soft"`
}

// Command is how a program is called.
type Command struct {
	// Args begins with the command, or with the name of the script.
	Args   []Raw   `json:"args"`
	Umask  uint32  `json:"umask"`
	Limits []Limit `json:"limits,omitempty"`
	// Expands names the variables that have placeholders, which are among those that were set by hand.
	Expands []Raw `json:"expands,omitempty"`
	// LinesAreCommands means that a shell runs each member's line.
	LinesAreCommands bool `json:"lines_are_commands,omitempty"`
}

// Program is what a job runs. It is for the job's owner and operators alone.
type Program struct {
	Command
	// Script is a copy taken at submission, or empty for a plain command.
	Script []byte `json:"-"`
	Env    []Raw  `json:"env"`
	// Sweep is as from Sweep.Pack, or empty. No node gets it.
	Sweep []byte `json:"-"`
}

// Check holds a program to its bounds.
func (p *Program) Check() error {
	if len(p.Args) == 0 || p.Args[0] == "" {
		return errors.New("there is nothing to run; give a script, or a command after --")
	}
	if inventory.Bytes(len(p.Script)) > MaxScript {
		return ErrScriptTooLarge
	}
	if len(p.Limits) > maxLimits || p.Umask > 0o777 {
		return errors.New("the umask or the resource limits are not valid")
	}
	if err := checkStrings("arguments", p.Args, MaxArguments, "pass the data in a file"); err != nil {
		return err
	}
	if err := checkStrings("names of variables", p.Expands, MaxString, "set fewer"); err != nil {
		return err
	}
	return checkStrings("environment", p.Env, MaxEnvironment, "unset the large variables")
}

// ErrScriptTooLarge is the refusal of a script above MaxScript.
var ErrScriptTooLarge = fmt.Errorf("the script is over the limit of %s; keep its data in a file beside it", MaxScript)

// UnixText undoes what Windows editors do to a script. A script whose first line ends as on Unix
// keeps every carriage return, since it must mean them.
func UnixText(script []byte) []byte {
	script = bytes.TrimPrefix(script, []byte("\ufeff"))
	if first, _, _ := bytes.Cut(script, []byte("\n")); bytes.HasSuffix(first, []byte("\r")) {
		return bytes.ReplaceAll(script, []byte("\r\n"), []byte("\n"))
	}
	return script
}

func checkStrings(what string, list []Raw, limit inventory.Bytes, remedy string) error {
	var total inventory.Bytes
	for _, text := range list {
		size := inventory.Bytes(len(text) + 1)
		if size > MaxString || strings.ContainsRune(string(text), 0) {
			return fmt.Errorf("%.40q in the %s holds a NUL or is over the kernel's limit of %s; %s", text, what, MaxString, remedy)
		}
		total += size
	}
	if total > limit {
		return fmt.Errorf("the size of the %s is %d bytes, over the limit of %s; %s", what, total, limit, remedy)
	}
	return nil
}

// Hash names a Blob by its content.
type Hash [sha256.Size]byte

// MarshalText writes hexadecimal.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText reads hexadecimal.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) {
		return fmt.Errorf("%q is not a hash", text)
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// Blob is a piece of a program. Jobs of one user that share it store it once.
type Blob struct {
	Hash Hash
	Data []byte
}

// Hashes names a program's pieces: its command, its environment and its script.
type Hashes [3]Hash

// Blobs is those pieces, and then its sweep if it has one.
type Blobs []Blob

// Pack splits a program into pieces.
func (p *Program) Pack() (Blobs, error) {
	command, err := json.Marshal(p.Command)
	var env []byte
	for _, variable := range p.Env {
		env = append(append(env, variable...), 0)
	}
	var blobs Blobs
	for i, data := range [][]byte{command, env, p.Script, p.Sweep} {
		if i < len(Hashes{}) || len(data) > 0 {
			blobs = append(blobs, Blob{sha256.Sum256(data), data})
		}
	}
	return blobs, err
}

// Unpack undoes Pack.
func (b Blobs) Unpack() (Program, error) {
	var program Program
	variables := bytes.Split(b[1].Data, []byte{0})
	program.Env = Texts[Raw](variables[:len(variables)-1])
	if len(b[2].Data) > 0 {
		program.Script = slices.Clip(b[2].Data)
	}
	if len(b) > len(Hashes{}) {
		program.Sweep = b[len(Hashes{})].Data
	}
	err := json.Unmarshal(b[0].Data, &program.Command)
	return program, err
}

// Hashes names the pieces.
func (b Blobs) Hashes() Hashes { return Hashes{b[0].Hash, b[1].Hash, b[2].Hash} }

// Size is what the pieces take if none is stored yet.
func (b Blobs) Size() (size inventory.Bytes) {
	for _, blob := range b {
		size += inventory.Bytes(len(blob.Data))
	}
	return size
}
