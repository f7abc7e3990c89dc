package api

import (
	"context"
	"reflect"
	"testing"
)

// A call that fails has no response, and its conversion must not trip over that.
func TestEveryCallThatFailsGivesAnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for method, call := range reflect.ValueOf(NewClient(Endpoint{Socket: t.TempDir() + "/none"})).Methods() {
		kind := call.Type()
		if kind.NumIn() == 0 || kind.In(0) != reflect.TypeFor[context.Context]() {
			continue
		}
		args := []reflect.Value{reflect.ValueOf(ctx)}
		for i := 1; i < kind.NumIn(); i++ {
			if args = append(args, reflect.Zero(kind.In(i))); kind.In(i).Kind() == reflect.Pointer {
				args[i] = reflect.New(kind.In(i).Elem())
			}
		}
		if results := call.Call(args); results[len(results)-1].IsNil() {
			t.Errorf("%s gave no error", method.Name)
		}
	}
}
