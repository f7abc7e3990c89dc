package nvml

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
)

var (
	// ErrHung means that the library did not answer in time.
	ErrHung = errors.New("NVML does not answer for it")
	// errRestarted means that the process was ended on purpose, under a call.
	errRestarted = errors.New("the NVML process was restarted")
)

// slowCalls multiplies the timeout of calls that wake or change cards.
const slowCalls = 20

// Child sends calls to a child process that runs Serve, and starts that process when needed. Nothing piles up behind a hung card: at
// most one call for each subject is waiting, and at most one unkillable process is left behind. It is safe for concurrent use.
type Child struct {
	command  func() *exec.Cmd
	patience time.Duration

	// changing is read-held by a change to a card, so that no restart cuts it short and sends it twice.
	changing sync.RWMutex

	mutex   sync.Mutex
	process *process
	// stuck is a killed process that has yet to go. The cards that it waits on are asked nothing more.
	stuck  *process
	lastID callID
}

type process struct {
	command *exec.Cmd
	encoder *json.Encoder
	calls   map[subject]*call
	// ended is closed when no more answers will come, and gone when the process has been reaped.
	ended, gone chan struct{}
	end         func(error)
	err         error
	startedAt   time.Time
	retire      sync.Once
}

// retryInitAfter is how long a process whose library would not start is kept. Only a new process can load a repaired library.
const retryInitAfter = 3 * time.Second

type call struct {
	id       callID
	deadline time.Time
	done     chan struct{}
	reply    answer
}

// NewChild starts nothing yet. A card that takes longer than patience to be read counts as hung.
func NewChild(command func() *exec.Cmd, patience time.Duration) *Child {
	return &Child{command: command, patience: patience}
}

// Discover lists the GPUs. After a failure the next call has a fresh process, which would also see a
// driver that was loaded since. If NVML will not start, the cards that the kernel module knows come with the error.
func (c *Child) Discover() (Discovery, error) {
	reply, err := c.ask(question{subject: subject{Operation: discover}, Patience: c.patience}, slowCalls)
	if err != nil {
		_ = c.restart() // The first error says more.
	}
	return reply.Discovery, err
}

// Describe is Adapter.Describe.
func (c *Child) Describe(gpu inventory.UUID) (Card, error) {
	reply, err := c.ask(question{subject: subject{Operation: describe, GPU: gpu}}, slowCalls)
	return reply.Card, err
}

// Sample is Adapter.Sample.
func (c *Child) Sample(gpu inventory.UUID, scope Scope) (Sample, error) {
	reply, err := c.ask(question{subject: subject{Operation: sample, GPU: gpu}, Scope: scope}, 1)
	return reply.Sample, err
}

// CapMemory is Adapter.CapMemory.
func (c *Child) CapMemory(gpu inventory.UUID, cgroup string, limit inventory.Bytes) error {
	_, err := c.ask(question{subject: subject{capMemory, gpu, cgroup}, Limit: limit}, 1)
	return err
}

// SetMIGMode first lets go of every card, by ending the process. The caller must not sample this one meanwhile.
func (c *Child) SetMIGMode(gpu inventory.UUID, enabled bool) error {
	if err := c.restart(); err != nil {
		return err
	}
	return c.change(question{subject: subject{Operation: setMIGMode, GPU: gpu}, Enabled: enabled})
}

// CreateInstance is Adapter.CreateInstance.
func (c *Child) CreateInstance(gpu inventory.UUID, profile inventory.ProfileName, start int) error {
	return c.change(question{subject: subject{Operation: createInstance, GPU: gpu}, Profile: profile, Number: start})
}

// DestroyInstance is Adapter.DestroyInstance.
func (c *Child) DestroyInstance(gpu inventory.UUID, slot int) error {
	return c.change(question{subject: subject{Operation: destroyInstance, GPU: gpu}, Number: slot})
}

func (c *Child) change(asked question) error {
	c.changing.RLock()
	defer c.changing.RUnlock()
	_, err := c.ask(asked, slowCalls)
	return err
}

func (c *Child) restart() error {
	c.changing.Lock()
	defer c.changing.Unlock()
	return c.Close()
}

// Close ends the process, unless an earlier one is still stuck in the driver.
func (c *Child) Close() error {
	c.mutex.Lock()
	running, stuck := c.process, c.stuck
	if running != nil && stuck == nil {
		c.process, c.stuck = nil, running
		running.end(errRestarted)
		_ = running.command.Process.Kill() // It may have exited already.
	}
	c.mutex.Unlock()
	if running != nil && stuck == nil {
		stuck = running
	} else if running == nil {
		return nil
	}
	select {
	case <-stuck.gone:
		if stuck != running {
			return c.Close()
		}
		return nil
	case <-time.After(c.patience):
		return errors.New("an NVML process is stuck in the driver, and cannot be killed")
	}
}

func (c *Child) ask(asked question, patiences int) (answer, error) {
	// A restart does not extend the deadline, or changes of mode on other cards could keep a hung card from being noticed.
	patience := time.Duration(patiences) * c.patience
	for deadline := time.Now().Add(patience); ; {
		running, pending, joined, err := c.begin(asked, deadline)
		if err != nil {
			return answer{}, err
		}
		select {
		case <-pending.done:
		case <-running.ended:
			if errors.Is(running.err, errRestarted) {
				continue
			}
			return answer{}, running.err
		case <-time.After(time.Until(pending.deadline)):
			return answer{}, ErrHung
		}
		if joined {
			deadline = time.Now().Add(patience)
			continue // That was an earlier question's answer.
		}
		if reply := pending.reply; reply.Error != "" {
			if reply.InitFailed && time.Since(running.startedAt) > retryInitAfter {
				running.retire.Do(func() { go c.restart() }) //nolint:errcheck // A process that is stuck shows in the next answer.
			}
			return reply, childError{reply.Error, reply.Sentinel}
		}
		return pending.reply, nil
	}
}

// begin sends a question, or joins a pending call that has the same subject.
func (c *Child) begin(asked question, deadline time.Time) (running *process, pending *call, joined bool, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	asked.Avoid = append(c.stuck.hungCards(), c.process.hungCards()...)
	if slices.Contains(asked.Avoid, asked.GPU) {
		return nil, nil, false, ErrHung
	}
	if c.process == nil {
		if err := c.start(); err != nil {
			return nil, nil, false, fmt.Errorf("start the NVML process: %w", err)
		}
	}
	pending = c.process.calls[asked.subject]
	if pending != nil {
		return c.process, pending, true, nil
	}
	c.lastID++
	asked.ID, pending = c.lastID, &call{id: c.lastID, deadline: deadline, done: make(chan struct{})}
	c.process.calls[asked.subject] = pending
	_ = c.process.encoder.Encode(asked) // A failed write means that the process died, which the caller learns from ended.
	return c.process, pending, false, nil
}

// hungCards may be called on nil.
func (p *process) hungCards() (cards []inventory.UUID) {
	if p == nil {
		return nil
	}
	for about, pending := range p.calls {
		if about.GPU != "" && !time.Now().Before(pending.deadline) {
			cards = append(cards, about.GPU)
		}
	}
	return cards
}

func (c *Child) start() error {
	command := c.command()
	in, err := command.StdinPipe()
	if err != nil {
		return err
	}
	out, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	running := &process{command: command, encoder: json.NewEncoder(in), calls: map[subject]*call{}, ended: make(chan struct{}), gone: make(chan struct{}), startedAt: time.Now()}
	var once sync.Once
	running.end = func(err error) {
		once.Do(func() {
			running.err = err
			close(running.ended)
		})
	}
	c.process = running
	go c.listen(running, json.NewDecoder(out))
	return nil
}

func (c *Child) listen(running *process, decoder *json.Decoder) {
	for {
		var reply answer
		if decoder.Decode(&reply) != nil {
			break
		}
		c.mutex.Lock()
		for about, pending := range running.calls {
			if pending.id == reply.ID {
				pending.reply = reply
				close(pending.done)
				delete(running.calls, about)
			}
		}
		c.mutex.Unlock()
	}
	_ = running.command.Process.Kill() // It wrote nonsense, or has exited.
	_ = running.command.Wait()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.process == running {
		c.process = nil
	} else {
		c.stuck = nil
	}
	running.end(fmt.Errorf("the NVML process ended: %s", running.command.ProcessState))
	close(running.gone)
}

// childError carries an error across the pipe.
type childError struct{ text, sentinel string }

func (e childError) Error() string { return e.text }

func (e childError) Is(target error) bool {
	return e.sentinel != "" && e.sentinel == sentinelIn(target)
}
