package console

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"testing/synctest"
)

// brittle breaks after it has written some bytes. The last write is cut short, or is lost though it seems to succeed.
type brittle struct {
	net.Conn
	left   int
	silent bool
}

func (b *brittle) Write(data []byte) (int, error) {
	if len(data) <= b.left {
		b.left -= len(data)
		return b.Conn.Write(data)
	}
	n, _ := b.Conn.Write(data[:b.left])
	_ = b.Close()
	if b.silent {
		return len(data), nil
	}
	return n, io.ErrShortWrite
}

func ignore(Frame) {}

func TestFramesArriveOnceAndInOrderOverConnectionsThatBreak(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			// In a bubble, a hang or a leaked goroutine fails at once.
			synctest.Test(t, func(t *testing.T) { exchange(t, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func exchange(t *testing.T, random *rand.Rand) {
	ends := [2]*Channel{NewChannel(ignore), NewChannel(ignore)}
	var users, legs sync.WaitGroup
	for side, from := range ends {
		frames := make([]Frame, 10*window)
		for i := range frames {
			frames[i] = Frame{KindOutput, append(fmt.Append(nil, side, i), make([]byte, random.IntN(200))...)}
		}
		users.Go(func() {
			for _, f := range frames {
				from.Send(f)
				from.Send(Size{}.Frame())
			}
		})
		users.Go(func() {
			for i, want := range frames {
				if got, _ := ends[1-side].Receive(); !bytes.Equal(got.Data, want.Data) {
					t.Errorf("frame %d from side %d is %.10q", i, side, got.Data)
				}
			}
		})
	}
	connections := 0
	go func() {
		users.Wait()
		ends[0].Close()
		ends[1].Close()
	}()
	for closed := [2]bool{}; !closed[0] || !closed[1]; connections++ {
		a, b := net.Pipe()
		for side, conn := range []net.Conn{a, b} {
			conn := &brittle{conn, random.IntN(1 << random.IntN(13)), random.IntN(2) == 0}
			legs.Go(func() {
				err := ends[side].Serve(conn)
				closed[side] = errors.Is(err, ErrClosed)
				if errors.Is(err, errProtocol) {
					t.Error(err)
				}
			})
		}
		legs.Wait()
	}
	if connections < 5 {
		t.Errorf("only %d connections broke", connections)
	}
}

func TestSignalPassesInputThatNobodyReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signals := make(chan Frame, 1)
		client, node := NewChannel(ignore), NewChannel(func(f Frame) { signals <- f })
		defer client.Close()
		a, b := net.Pipe()
		go client.Serve(a) //nolint:errcheck // It ends with the test.
		go node.Serve(b)   //nolint:errcheck // Likewise.
		sent := 0
		go func() {
			for client.Send(Frame{Kind: KindInput}) {
				sent++
			}
		}()
		synctest.Wait()
		if sent != window {
			t.Errorf("%d frames were let through", sent)
		}
		client.Send(Frame{KindSignal, []byte{2}})
		if f := <-signals; f.Kind != KindSignal {
			t.Errorf("got %v", f)
		}
	})
}

func TestPeerThatBreaksTheProtocolIsDropped(t *testing.T) {
	resume := numberFrame(kindResume, 0).appendTo(nil)
	for name, sent := range map[string][]byte{
		"beyond the window":        bytes.Repeat(Frame{Kind: KindInput}.appendTo(nil), window+1),
		"resumes after the end":    numberFrame(kindResume, 1).appendTo(nil),
		"resumes twice":            bytes.Repeat(resume, 2),
		"takes what was not sent":  numberFrame(kindTaken, 1).appendTo(bytes.Clone(resume)),
		"has a number of one byte": Frame{kindResume, []byte{0}}.appendTo(nil),
	} {
		own, other := net.Pipe()
		go func() { _, _ = other.Write(sent) }()
		if err := NewChannel(ignore).Serve(own); !errors.Is(err, errProtocol) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
