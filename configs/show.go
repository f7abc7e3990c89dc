package configs

import (
	_ "embed"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// example sets each key that has a fixed default, and no other.
//
//go:embed tessel.toml
var example string

// Table is part of a configuration as it is written, whatever its keys are.
type Table = map[string]any

// Effective gives a file's settings over the defaults, with its secrets hidden. The file must be valid, or "" for none.
// The listen address is used only if the file names none. The overrides take precedence over the file.
func Effective(path string, listen Address, overrides policy.Overrides) (settings Table, err error) {
	var text string
	if path != "" {
		if text, err = read(path); err != nil {
			return nil, err
		}
	}
	var own Table
	if _, err := toml.Decode(text, &own); err != nil {
		return nil, err
	}
	if _, err := toml.Decode(example, &settings); err != nil {
		return nil, err
	}
	var hooks Hooks
	defaults := hooks.Subscription()
	merge(settings, Table{"hooks": Table{"timeout": policy.Duration(defaults.Hook.Timeout).String(), "notify_on": defaults.Events, "notify_members": defaults.Members}})
	if listen != "" {
		merge(settings, Table{"cluster": Table{"listen": string(listen)}})
	}
	merge(settings, own)
	for key, value := range overrides {
		override(settings, key, value)
	}
	hideSecrets("", settings)
	return settings, nil
}

func merge(into, from Table) {
	for key, value := range from {
		old, hasTable := into[key].(Table)
		if inner, isTable := value.(Table); isTable && hasTable {
			merge(old, inner)
		} else {
			into[key] = value
		}
	}
}

// override takes TABLE.KEY, or TABLE.NAME.KEY for one of several tables.
func override(settings Table, key policy.Key, text string) {
	var value any = text
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		value = whole
	} else if number, err := strconv.ParseFloat(text, 64); err == nil {
		value = number
	}
	heading, name, field := key.Split()
	change := Table{field: value}
	if limit, model, byModel := strings.Cut(field, "."); byModel {
		change = Table{limit: Table{model: value}}
	}
	if name == "" {
		merge(settings, Table{heading: change})
		return
	}
	tables := tablesIn(settings[heading])
	i := slices.IndexFunc(tables, func(table Table) bool { return table["name"] == name })
	if i < 0 {
		i, tables = len(tables), append(tables, Table{"name": name})
	}
	merge(tables[i], change)
	settings[heading] = tables
}

// tablesIn reads both [[name]] tables and a list of inline ones.
func tablesIn(value any) []Table {
	tables, _ := value.([]Table)
	items, _ := value.([]any)
	for _, item := range items {
		if table, is := item.(Table); is {
			tables = append(tables, table)
		}
	}
	return tables
}

const (
	hidden      = "xxxxx"
	secretWords = `(?i)(?:password|passwd|secret|token|webhook)`
)

// hideSecrets takes a value with the key or flag that it belongs to. It changes tables and lists in place.
func hideSecrets(name string, value any) any {
	switch value := value.(type) {
	case Table:
		for key := range value {
			value[key] = hideSecrets(key, value[key])
		}
	case []Table:
		for _, table := range value {
			hideSecrets(name, table)
		}
	case []any:
		flag := ""
		for i, item := range value {
			value[i] = hideSecrets(flag, item)
			flag, _ = item.(string)
			if !strings.HasPrefix(flag, "-") || strings.Contains(flag, "=") {
				flag = ""
			}
		}
	case string:
		if regexp.MustCompile(secretWords + `$`).MatchString(name) {
			return hidden
		}
		return hideInText(value)
	}
	return value
}

// hideInText covers a URL's password, and password=WORD as in a query or a PostgreSQL connection string.
func hideInText(text string) string {
	value := `(?:\\.|\S)+`
	if parsed, err := url.Parse(text); err == nil && parsed.Scheme != "" && parsed.RawQuery != "" {
		value = `[^&]+`
	}
	text = regexp.MustCompile(`(`+secretWords+`\s*=\s*)(?:'(?:\\.|[^'])*'|`+value+`)`).ReplaceAllString(text, "${1}"+hidden)
	// Up to the last @, since a password that should have been escaped is a secret all the same.
	return regexp.MustCompile(`(://[^:/@]*:).*@`).ReplaceAllString(text, "${1}"+hidden+"@")
}
