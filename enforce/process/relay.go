package process

import (
	"os"

	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/inventory"
)

// relayName is the name of a client that passes signals on to tasks of the job that it runs in. Those get
// the job's signals from their own nodes, so the client is left out, or they would get each twice.
const relayName = launch.RelayName

// BecomeRelay gives this process the name of a relay.
func BecomeRelay() {
	_ = os.WriteFile("/proc/self/comm", []byte(relayName), 0) // At worst its tasks get a signal twice.
}

// IsRelay reports whether a process has called BecomeRelay.
func IsRelay(pid inventory.PID) bool { return string(read(pid, "comm")) == relayName+"\n" }
