package configs

import (
	"encoding"
	"fmt"
	"reflect"
	"strings"

	"github.com/BurntSushi/toml"
)

// shape is how a key is written in the file.
type shape int

const (
	aValue shape = iota
	aList
	aValueOrList
	aTable
	// someTables may come several times, under a heading in double brackets.
	someTables
)

func shapeOf(t reflect.Type) shape {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch pointer := reflect.PointerTo(t); {
	case pointer.Implements(reflect.TypeFor[toml.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		if t.Kind() == reflect.Slice {
			return aValueOrList
		}
		return aValue
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return aTable
	case t.Kind() == reflect.Slice && shapeOf(t.Elem()) == aTable:
		return someTables
	case t.Kind() == reflect.Slice:
		return aList
	default:
		return aValue
	}
}

// typeAt gives the type that a key is read into, or nil for a key that is unknown.
func typeAt(t reflect.Type, key toml.Key) reflect.Type {
	switch {
	case len(key) == 0:
		return t
	case shapeOf(t) == someTables:
		return typeAt(t.Elem(), key)
	case shapeOf(t) != aTable:
		return nil
	case t.Kind() == reflect.Map:
		return typeAt(t.Elem(), key[1:])
	}
	for _, field := range reflect.VisibleFields(t) {
		if field.Tag.Get("toml") == key[0] {
			return typeAt(field.Type, key[1:])
		}
	}
	return nil
}

// checkShapes puts the mistakes with brackets in the file's terms, where the library would name Go's types.
func checkShapes(meta *toml.MetaData) error {
	for _, key := range meta.Keys() {
		for length := 1; length <= len(key); length++ {
			part, written := key[:length], meta.Type(key[:length]...)
			if length < len(key) && written == "" { // A dotted key makes a table of no type.
				written = "Hash"
			}
			if meant := typeAt(reflect.TypeFor[Config](), part); meant != nil {
				if remedy := shapeRemedy(part, shapeOf(meant), written); remedy != "" {
					return fmt.Errorf("%s: %s", part, remedy)
				}
			}
		}
	}
	return nil
}

// shapeRemedy takes the library's name for how a key is written. It is empty where that fits.
func shapeRemedy(key toml.Key, meant shape, written string) string {
	switch isTable, name := written == "Hash" || written == "ArrayHash", key[len(key)-1]; {
	case meant == someTables && written != "ArrayHash" && written != "Array":
		return fmt.Sprintf("write its heading as [[%s]], since there can be several", key)
	case meant == aTable && written == "ArrayHash":
		return fmt.Sprintf("write its heading as [%s], since there is only one", key)
	case meant == aTable && !isTable && len(key) == 1:
		return fmt.Sprintf("it is a table; write its heading as [%s], with its keys on the lines below", key)
	case meant == aTable && !isTable:
		return fmt.Sprintf("it is a table; write it as %s = { KEY = VALUE }", name)
	case (meant == aValue || meant == aValueOrList) && isTable:
		return fmt.Sprintf("it takes a value, and not a table; write it as %s = VALUE, %s", name, placeOf(key))
	case meant == aValue && written == "Array":
		return "it takes one value, and not a list; leave out the square brackets"
	case meant == aList && written != "Array":
		return "it takes a list; put the value in square brackets"
	}
	return ""
}

// heading gives a table's as it is written.
func heading(table toml.Key) string {
	if t := typeAt(reflect.TypeFor[Config](), table); t != nil && shapeOf(t) == someTables {
		return "[[" + table.String() + "]]"
	}
	return "[" + table.String() + "]"
}

// placeOf says where in the file a key belongs.
func placeOf(key toml.Key) string {
	switch {
	case len(key) == 1:
		return "at the top of the file, before any table"
	case len(key) > 2 && heading(key[:1])[1] == '[':
		return fmt.Sprintf("in %s = { ... }, under %s", key[1], heading(key[:1]))
	default:
		return "under " + heading(key[:len(key)-1])
	}
}

// typeCause puts the library's words for a value of the wrong type in the file's terms. The text begins with the key.
func typeCause(text string) string {
	switch key, cause, _ := strings.Cut(text, ": "); {
	case strings.Contains(cause, "expected table but found"):
		return fmt.Sprintf("%s: write its heading as %s, with its keys on the lines below", key, heading(strings.Split(key, ".")))
	case strings.HasSuffix(cause, "destination has type string"):
		return key + ": the value needs quotes"
	case strings.HasSuffix(cause, "destination has type boolean"):
		return key + ": write true or false, with no quotes"
	case strings.HasSuffix(cause, "destination has type integer"):
		return key + ": write a whole number, with no quotes"
	}
	return text
}
