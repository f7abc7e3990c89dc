package supervisor

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/launch"
)

// startTask gives the pid of the helper that becomes it.
func (k *taskRunner) startTask(spec *Spec) (int, error) {
	task := k.session.Setup.Task
	if task == nil || len(task.Args) == 0 {
		return 0, errors.New("the client named no command")
	}
	if wanted := k.session.Setup.Terminal; wanted != nil && wanted.Name != "" {
		task.Set = task.Set.With("TERM=" + wanted.Name)
	}
	state, err := k.record.State()
	if err != nil {
		return 0, err
	}
	pid, report, err := k.helper.start(spec.Group, k.session, func() *launch.Order { return spec.taskOrder(state.ports(), task) })
	if err != nil {
		return 0, err
	}
	return pid, report.Close()
}

// addTaskTime may fail, as on a full disk. The samples that the shim took then stand.
func (r Record) addTaskTime(used time.Duration) {
	if file, err := os.OpenFile(r.file("times"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_, _ = fmt.Fprintln(file, used.Nanoseconds())
		_ = file.Close()
	}
}

// TaskTime is the CPU time of the tasks that have ended, which are not the supervisor's children.
func (r Record) TaskTime() (total time.Duration) {
	text, _ := os.ReadFile(r.file("times")) // Most jobs have none.
	for line := range strings.FieldsSeq(string(text)) {
		used, _ := strconv.ParseInt(line, 10, 64)
		total += time.Duration(used)
	}
	return total
}
