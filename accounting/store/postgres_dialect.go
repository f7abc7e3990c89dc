package store

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// translation is a statement as PostgreSQL takes it.
type translation struct {
	query string
	// valueIndexes maps each $n to one of the statement's values, because PostgreSQL refuses a parameter that is not used.
	valueIndexes []int
}

func (p *postgresDatabase) translate(r statement) (query string, values []any) {
	cached, _ := p.translations.Load(r.query)
	t, known := cached.(translation)
	if !known {
		t = translationOf(r)
		p.translations.Store(r.query, t)
	}
	values = make([]any, len(t.valueIndexes))
	for i, index := range t.valueIndexes {
		values[i] = r.values[index]
		if text, ok := values[i].(string); ok {
			values[i] = escape(text)
		}
	}
	return t.query, values
}

// translationOf casts each parameter, because PostgreSQL would often infer a 32-bit integer, which is too small for a time.
func translationOf(r statement) (t translation) {
	highest := 0
	t.query = regexp.MustCompile(`\?\d*`).ReplaceAllStringFunc(r.query, func(placeholder string) string {
		number, err := strconv.Atoi(placeholder[1:])
		if err != nil {
			number = highest + 1
		}
		highest = max(highest, number)
		if !slices.Contains(t.valueIndexes, number-1) {
			t.valueIndexes = append(t.valueIndexes, number-1)
		}
		return fmt.Sprintf("$%d::%s", slices.Index(t.valueIndexes, number-1)+1, typeOf(r.values[number-1]))
	})
	return t
}

func typeOf(value any) string {
	switch value.(type) {
	case int, int64, *int64:
		return "bigint"
	case float64, *float64:
		return "float8"
	case bool:
		return "boolean"
	case string:
		return "text"
	case []byte:
		return "bytea"
	default:
		panic(fmt.Sprintf("a statement has a value of type %T", value))
	}
}
