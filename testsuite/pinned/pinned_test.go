package pinned

import (
	"crypto/sha256"
	"encoding"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/tessel-scheduler/tessel/configs"
	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	_ "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/trust"
)

func TestLossChangeAndGrowthAreEachSeen(t *testing.T) {
	lines := []string{"gone = int\n", "changed = int\n", "null now = int\n", "null before\n", "same = int\n"}
	broken, added := compare(lines, Offer{"changed": "text", "null now": "", "null before": "int", "same": "int", "new": "bool", "new null": ""})
	want := [][]string{{"gone is gone", "changed was int and is text"}, {"new = bool\n", "new null\n"}}
	if diff := cmp.Diff(want, [][]string{broken, added}); diff != "" {
		t.Error(diff)
	}
}

func each[T any](list interface {
	Len() int
	Get(int) T
}, do func(T),
) {
	for i := range list.Len() {
		do(list.Get(i))
	}
}

func (o Offer) addMessage(message protoreflect.MessageDescriptor) {
	each(message.Messages(), o.addMessage)
	each(message.Fields(), func(field protoreflect.FieldDescriptor) {
		form := fmt.Sprint(field.Number(), " ", field.Kind())
		if field.Message() != nil {
			form = fmt.Sprint(field.Number(), " ", field.Message().Name())
		} else if field.HasPresence() {
			form += " optional"
		}
		if field.Cardinality() == protoreflect.Repeated {
			form += " repeated"
		}
		o.Add(strings.TrimPrefix(string(field.FullName()), "tessel.v1."), form)
	})
}

func TestSchemaOnlyGrows(t *testing.T) {
	offer := Offer{}
	protoregistry.GlobalFiles.RangeFilesByPackage("tessel.v1", func(file protoreflect.FileDescriptor) bool {
		each(file.Messages(), offer.addMessage)
		each(file.Services(), func(service protoreflect.ServiceDescriptor) {
			each(service.Methods(), func(call protoreflect.MethodDescriptor) {
				stream := map[bool]string{true: "stream "}
				offer.Add(fmt.Sprintf("/%s/%s", service.FullName(), call.Name()),
					fmt.Sprintf("%s%s to %s%s", stream[call.IsStreamingClient()], call.Input().Name(), stream[call.IsStreamingServer()], call.Output().Name()))
			})
		})
		return true
	})
	Check(t, "schema", offer)
}

// addFields follows a type as an encoder that goes by a tag would.
func (o Offer) addFields(path string, of reflect.Type, tag string) {
	pointer := reflect.PointerTo(of)
	switch kind := of.Kind(); {
	case kind == reflect.Pointer:
		o.addFields(path, of.Elem(), tag)
	case pointer.Implements(reflect.TypeFor[toml.Unmarshaler]()) && tag == "toml":
		o.Add(path, "")
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		o.Add(path, "string")
	case kind == reflect.Slice || kind == reflect.Array:
		o.addFields(path+"[]", of.Elem(), tag)
	case kind == reflect.Map:
		o.addFields(path+".*", of.Elem(), tag)
	case kind != reflect.Struct:
		o.Add(path, strings.TrimRight(kind.String(), "0123456789"))
	default:
		for field := range of.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get(tag), ","); {
			case name == "" && field.Anonymous:
				o.addFields(path, field.Type, tag)
			case name == "" && tag == "json" && field.IsExported():
				o.addFields(path+"."+field.Name, field.Type, tag)
			case name != "" && name != "-":
				o.addFields(strings.TrimPrefix(path+"."+name, "."), field.Type, tag)
			}
		}
	}
}

func TestConfigurationOnlyGrows(t *testing.T) {
	offer := Offer{}
	offer.addFields("", reflect.TypeFor[configs.Config](), "toml")
	Check(t, "config", offer)
}

// A release's own instance is opened by the end-to-end tests. This also covers the fields that it leaves empty.
func TestStoredFormatsOnlyGrow(t *testing.T) {
	offer := Offer{}
	for name, record := range map[string]reflect.Type{
		"job": reflect.TypeFor[job.Job](), "event": reflect.TypeFor[job.Notice](), "command": reflect.TypeFor[job.Command](),
		"node": reflect.TypeFor[link.Node](), "site": reflect.TypeFor[state.Site](), "change": reflect.TypeFor[rank.Change](),
		"spec": reflect.TypeFor[supervisor.Spec](), "state": reflect.TypeFor[supervisor.State](), "order": reflect.TypeFor[supervisor.Command](),
		"reading": reflect.TypeFor[link.UsageSample](), "tree": reflect.TypeFor[cgroup.Tree](), "membership": reflect.TypeFor[trust.Membership](),
		"runs": reflect.TypeFor[forecast.Record](),
	} {
		offer.addFields(name, record, "json")
	}
	const folder = "../../accounting/store/"
	migrations, _ := filepath.Glob(folder + "migrations/*/*.sql")
	for _, path := range migrations {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		offer.Add(strings.TrimPrefix(path, folder), fmt.Sprintf("%.8x", sha256.Sum256(text)))
	}
	Check(t, "stored", offer)
}
