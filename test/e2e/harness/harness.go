// Package harness runs real control planes, sharders and shards on loopback,
// for the end-to-end tests, the demo and the benchmark.
//
// Nothing here returns an error. Each function takes a T, fails it when
// something goes wrong and ties what it starts to that T's lifetime. A test
// passes its *testing.T; a program gets a T from Run.
package harness

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// T is the part of testing.TB that the harness needs.
type T interface {
	Name() string
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// Must fails t if err is not nil.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Timeout bounds every wait. It is generous because it only catches what never
// happens; how fast things happen is the benchmark's business.
const Timeout = 2 * time.Minute

// Eventually waits until check returns nil, and fails t with its last error.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	EventuallyWithin(t, Timeout, what, check)
}

// EventuallyWithin is Eventually with a deadline of the caller's choice.
func EventuallyWithin(t T, timeout time.Duration, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, 500*time.Millisecond) {
		began := time.Now()
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v until %s: %v", timeout, what, err)
		}
		// An expensive check must not starve what it is waiting for.
		time.Sleep(max(pause, min(2*time.Since(began), 2*time.Second)))
	}
}

// Consistently fails t unless check returns nil for the whole duration.
func Consistently(t T, duration time.Duration, what string, check func() error) {
	t.Helper()
	for end := time.Now().Add(duration); ; time.Sleep(250 * time.Millisecond) {
		last := time.Now().After(end)
		if err := check(); err != nil {
			t.Fatalf("expected that %s: %v", what, err)
		}
		if last {
			return
		}
	}
}

// Equal is a check for Eventually and Consistently. It compares printed forms,
// so an int equals an int64 and maps compare by content.
func Equal(got, want any) error {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

// TempDir returns a new directory that is removed when t ends.
func TempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "sharder-")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Run gives a program a T. It calls body, stops all that body started, also on
// SIGINT or SIGTERM, and returns an exit code. Calls may nest.
func Run(name string, body func(T)) int {
	s := &scope{name: name}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	defer s.close()
	select {
	case <-s.spawn(func() { body(s) }):
	case received := <-signals:
		s.interrupted.Store(true)
		return 128 + int(received.(syscall.Signal))
	}
	if s.close(); s.Failed() {
		return 1
	}
	return 0
}

// scope is the T of code that runs outside a test.
type scope struct {
	name                string
	failed, interrupted atomic.Bool

	mu       sync.Mutex
	cleanups []func()
}

func (s *scope) Name() string { return s.name }
func (s *scope) Helper()      {}
func (s *scope) Failed() bool { return s.failed.Load() }

func (s *scope) Logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
}

func (s *scope) Errorf(format string, args ...any) {
	// After an interrupt, the body only trips over what is being stopped.
	if !s.interrupted.Load() {
		s.failed.Store(true)
		s.Logf("%s: %s", s.name, fmt.Sprintf(format, args...))
	}
}

func (s *scope) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func (s *scope) Cleanup(cleanup func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, cleanup)
}

// spawn runs f on a goroutine of its own, which Fatalf may end.
func (s *scope) spawn(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}

func (s *scope) close() {
	for {
		s.mu.Lock()
		if len(s.cleanups) == 0 {
			s.mu.Unlock()
			return
		}
		last := s.cleanups[len(s.cleanups)-1]
		s.cleanups = s.cleanups[:len(s.cleanups)-1]
		s.mu.Unlock()
		<-s.spawn(last)
	}
}
