package inventory

// Outage is the kind of a GPU's Problem.
type Outage string

// The kinds of outage. A Problem with none is a fault.
const (
	// Foreign means that a process of no job is using it.
	Foreign Outage = "foreign"
	Drained Outage = "drained"
	// Testing means that the self-test is using it.
	Testing Outage = "testing"
)

// Outsider is a process on a GPU that belongs to none of the GPU's jobs.
type Outsider struct {
	PID     PID    `json:"pid"`
	User    string `json:"user"`
	Command string `json:"command"`
	// Desktop marks a display server or one of its small clients, which do not keep jobs off the card.
	Desktop bool `json:"desktop,omitempty"`
}

// Celsius is a temperature.
type Celsius int32

// Temperatures has the latest reading of each GPU that gives one.
type Temperatures map[UUID]Celsius
