package harness

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a running program whose output is kept, and printed if its T fails.
type Process struct {
	Name string

	t        T
	cmd      *exec.Cmd
	logPath  string
	exited   chan struct{}
	exitedAt time.Time
}

// StartProcess starts cmd. It is killed when t ends or when this program dies.
func StartProcess(t T, name string, cmd *exec.Cmd) *Process {
	t.Helper()
	return startProcess(t, name, cmd, 40)
}

func startProcess(t T, name string, cmd *exec.Cmd, linesOnFailure int) *Process {
	t.Helper()
	log, err := createLog(t, name)
	Must(t, err)
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	// In a process group of its own, the child is spared the terminal's Ctrl-C
	// and is stopped in order with the rest.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}

	p := &Process{Name: name, t: t, cmd: cmd, logPath: log.Name(), exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Pdeathsig fires when the parent thread ends, so keep this one.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err != nil {
			return
		}
		_ = cmd.Wait() // The outcome is read from cmd.ProcessState.
		p.exitedAt = time.Now()
		close(p.exited)
	}()
	Must(t, <-started)
	t.Cleanup(func() {
		state := "was running"
		if !p.Running() {
			state = "ended with " + cmd.ProcessState.String()
		}
		p.Kill()
		if t.Failed() && linesOnFailure > 0 {
			t.Logf("--- %s %s; the end of its log:\n%s", name, state, p.tail(linesOnFailure))
		}
	})
	return p
}

// createLog keeps logs in $E2E_LOG_DIR if that is set, and else until t ends.
func createLog(t T, name string) (*os.File, error) {
	dir := os.Getenv("E2E_LOG_DIR")
	if dir == "" {
		dir = TempDir(t)
	} else {
		dir = filepath.Join(dir, t.Name())
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, dnsLabel(name)+"-*.log")
}

// Pid is the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Running says whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal syscall.Signal) {
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Errorf("cannot signal %s: %v", p.Name, err)
	}
}

// Freeze suspends the process, as a paused virtual machine would. On a busy machine its threads
// can run on for a while after the signal, so it waits until the last has stopped.
func (p *Process) Freeze() {
	p.Signal(syscall.SIGSTOP)
	Eventually(p.t, "the process is frozen", p.frozen)
}

func (p *Process) frozen() error {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.Pid())) // The pattern is valid.
	for _, thread := range threads {
		if status, err := os.ReadFile(thread); err == nil && !bytes.Contains(status, []byte("State:\tT")) {
			return fmt.Errorf("%s is still running", filepath.Dir(thread))
		}
	}
	return nil
}

// Thaw resumes a frozen process.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop sends SIGTERM and fails the T unless the process exits with code 0.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	if p.Wait() != 0 {
		p.t.Fatalf("%s did not stop cleanly: %v", p.Name, p.cmd.ProcessState)
	}
}

// Wait returns the exit code, which is -1 after a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Timeout):
		p.t.Fatalf("%s did not exit within %v", p.Name, Timeout)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Log is all that the process has written so far.
func (p *Process) Log() string {
	content, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(content)
}

// WaitForLog waits until the process has written text.
func (p *Process) WaitForLog(text string) {
	p.t.Helper()
	p.waitUntil(fmt.Sprintf("logs %q", text), func() error {
		if !strings.Contains(p.Log(), text) {
			return errors.New("it has not")
		}
		return nil
	})
}

// waitUntil is Eventually, but gives up at once when the process has exited.
func (p *Process) waitUntil(what string, check func() error) {
	p.t.Helper()
	Eventually(p.t, p.Name+" "+what, func() error {
		running := p.Running()
		err := check()
		if err != nil && !running {
			p.t.Fatalf("%s ended with %v before it %s:\n%s", p.Name, p.cmd.ProcessState, what, p.tail(10))
		}
		return err
	})
}

func (p *Process) tail(n int) string {
	lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

// Result is the outcome of a program that has run to its end.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// RunCommand runs cmd to its end, whatever its exit code.
func RunCommand(t T, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	code := startProcess(t, filepath.Base(cmd.Path), cmd, 0).Wait()
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: code}
}

// Output runs cmd and returns its standard output. It fails t if cmd fails.
func Output(t T, cmd *exec.Cmd) string {
	t.Helper()
	result := RunCommand(t, cmd)
	if result.Code != 0 {
		t.Fatalf("%v exited with code %d:\n%s%s", cmd, result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// FreeAddress returns a loopback host:port that is reserved until t ends.
//
// The port lies below the kernel's ephemeral range, so that no outgoing
// connection takes it. An abstract socket that is named after it keeps other
// test processes off it, also while its server restarts.
func FreeAddress(t T) string {
	t.Helper()
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(18000))
		reservation, err := net.Listen("unix", "@sharder-e2e-"+address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = reservation.Close() })
		if probe, err := net.Listen("tcp", address); err == nil {
			Must(t, probe.Close())
			return address
		}
	}
	t.Fatalf("found no free port on 127.0.0.1")
	return ""
}

// RepoPath is the absolute path of a file in the checkout.
func RepoPath(elements ...string) string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "..", "..", "..", filepath.Join(elements...))
}

func binDir() string {
	if dir := os.Getenv("SHARDER_BIN_DIR"); dir != "" {
		return dir
	}
	return RepoPath("build", "bin")
}

// HasBinary says whether Binary would find that program.
func HasBinary(name string) bool {
	_, err := os.Stat(filepath.Join(binDir(), name))
	return err == nil
}

// Binary finds a program that CMake built, in $SHARDER_BIN_DIR or build/bin.
func Binary(t T, name string) string {
	t.Helper()
	path := filepath.Join(binDir(), name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; run hack/build.sh, or set SHARDER_BIN_DIR", err)
	}
	return path
}

// Tool finds a program such as kube-apiserver or kubectl, in $KUBEBUILDER_ASSETS or the PATH.
func Tool(t T, name string) string {
	t.Helper()
	if path, found := asset(name); found {
		return path
	}
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%s is in neither KUBEBUILDER_ASSETS nor the PATH; run hack/setup.sh, then source hack/env.sh", name)
	}
	return path
}

var goBuilds sync.Map

// GoBinary builds a Go program of the checkout, such as "examples/shard", once
// for each run of this program, and returns its path.
func GoBinary(t T, pkg string) string {
	t.Helper()
	path := filepath.Join(binDir(), "..", "go", filepath.Base(pkg))
	build, _ := goBuilds.LoadOrStore(pkg, sync.OnceValue(func() error {
		cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "./"+pkg)
		cmd.Dir = RepoPath()
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("cannot build %s: %w\n%s", pkg, err, output)
		}
		return nil
	}))
	Must(t, build.(func() error)())
	return path
}

// WriteFile writes content to a file that is removed when t ends.
func WriteFile(t T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(TempDir(t), name)
	Must(t, os.WriteFile(path, content, 0o600))
	return path
}
