// Package configs loads and checks the configuration file.
package configs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tessel-scheduler/tessel/scheduler/alert"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Config is the whole configuration file, which is optional.
type Config struct {
	// Operators is a Unix group whose members may act on all jobs.
	Operators string `toml:"operators"`
	// AllowRoot lets this machine's shim run jobs as root. `up` as root allows it unless this says no.
	AllowRoot *bool         `toml:"allow_root"`
	Cluster   Cluster       `toml:"cluster"`
	Scheduler policy.Policy `toml:"scheduler"`
	Nodes     []Node        `toml:"node"`
	// Site is also in Scheduler, once the file is read.
	policy.Site
	Hooks  Hooks          `toml:"hooks"`
	Notify alert.Settings `toml:"notify"`
	Store  struct {
		URL DatabaseURL `toml:"url"`
	} `toml:"store"`
	Metrics struct {
		Listen Address `toml:"listen"`
	} `toml:"metrics"`
}

// Default is the configuration with no file.
func Default() Config {
	return Config{Cluster: defaultCluster(), Scheduler: policy.Default(), Site: policy.Default().Site}
}

const maxFileBytes = 1 << 20

// Load reads a file, which may have a byte order mark or be UTF-16. An error gives file and line.
func Load(path string) (Config, error) {
	text, err := read(path)
	if err != nil {
		return Config{}, err
	}
	return parse(path, text)
}

func read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the configuration: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxFileBytes), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return "", fmt.Errorf("cannot read the configuration: %w", err)
	}
	return string(text), nil
}

func parse(path, text string) (Config, error) {
	if _, err := toml.Decode(text, &struct{}{}); err != nil {
		parsing, _ := errors.AsType[toml.ParseError](err)
		return Config{}, fmt.Errorf("%s:%d: %s", path, parsing.Position.Line, syntaxCause(text, parsing))
	}
	config, err := decode(text)
	if err != nil {
		line, first := firstError(text)
		return Config{}, fmt.Errorf("%s:%d: %w", path, line, cmp.Or(first, err))
	}
	for i, node := range config.Nodes {
		if err := node.check(); err != nil {
			return Config{}, fmt.Errorf("%s:%d: node: %w", path, lineOf(text, "node", i, ""), err)
		}
		if node.ShardsPerGPU != nil {
			config.Scheduler.NodeShards = append(config.Scheduler.NodeShards, policy.NodeShards{Nodes: node.Name, Shards: *node.ShardsPerGPU})
		}
	}
	if key, err := config.Notify.Check(); err != nil {
		return Config{}, fmt.Errorf("%s:%d: notify.%s: %w", path, lineOf(text, "notify", 0, key), key, err)
	}
	config.AddRuleQueues()
	if fault := config.Check(); fault != nil {
		return Config{}, fmt.Errorf("%s:%d: %s: %w", path, lineOf(text, fault.Table, fault.Position, fault.Key),
			strings.TrimSuffix(fault.Table+"."+fault.Key, "."), fault.Cause)
	}
	config.Scheduler.Site = config.Site
	return config, nil
}

// decode takes text whose syntax is sound.
func decode(text string) (Config, error) {
	config := Default()
	meta, _ := toml.Decode(text, &struct{}{})
	if err := checkShapes(&meta); err != nil {
		return config, err
	}
	meta, err := toml.Decode(text, &config)
	if parsing, ok := errors.AsType[toml.ParseError](err); ok {
		return config, fmt.Errorf("%s: %s", parsing.LastKey, valueCause(parsing.Message))
	}
	if err != nil { // The library gives a wrong type's key only as text.
		return config, errors.New(typeCause(regexp.MustCompile(`^toml: (?:line \d+ )?\(last key "(.*?)"\)`).ReplaceAllString(err.Error(), "$1")))
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		return config, fmt.Errorf("unknown key %q; %s", unknown[0].String(), suggestKey(unknown[0], strings.HasSuffix(meta.Type(unknown[0]...), "Hash")))
	}
	return config, checkCase(meta.Keys())
}

// firstLine finds the first line at which the text so far is sound TOML and meets a condition. The
// library does not tell where an unknown key is, nor which of several tables of one name it means.
func firstLine(text string, meets func(prefix string) bool) int {
	number, length := 0, 0
	for line := range strings.Lines(text) {
		number, length = number+1, length+len(line)
		if trimmed := strings.TrimSpace(line); trimmed == "" || trimmed[0] == '#' {
			continue
		}
		if _, err := toml.Decode(text[:length], &struct{}{}); err == nil && meets(text[:length]) {
			break
		}
	}
	return number
}

func firstError(text string) (line int, err error) {
	line = firstLine(text, func(prefix string) bool {
		_, err = decode(prefix)
		return err != nil
	})
	return line, err
}

// lineOf finds the line of a key, or of the heading if the key is "". The position picks one of several [[table]]s of that name.
func lineOf(text, table string, position int, key string) int {
	type keys map[string]toml.Primitive
	return firstLine(text, func(prefix string) bool {
		var top keys
		meta, _ := toml.Decode(prefix, &top)
		var tables []keys
		if kind := meta.Type(table); kind == "Hash" || kind == "" && meta.IsDefined(table) { // Dotted keys make a table of no type.
			tables = []keys{{}}
			_ = meta.PrimitiveDecode(top[table], &tables[0]) // The whole text was decoded before.
		} else if meta.IsDefined(table) {
			_ = meta.PrimitiveDecode(top[table], &tables)
		}
		if len(tables) <= position {
			return false
		}
		_, has := tables[position][key]
		return has || key == ""
	})
}
