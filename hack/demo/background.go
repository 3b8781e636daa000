package main

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"sharder/test/e2e/harness"
)

// The servers die with the program that started them. So for --keep the demo
// starts a copy of itself, which stays behind and says on this descriptor when
// it is done talking.
const (
	backgroundVariable = "SHARDER_DEMO_BACKGROUND"
	doneDescriptor     = 3
)

func inBackground() bool { return os.Getenv(backgroundVariable) != "" }

func init() {
	if inBackground() {
		syscall.CloseOnExec(doneDescriptor)
	}
}

// runInBackground starts the copy, and returns an exit code once that has
// finished the demo or has failed.
func runInBackground() int {
	done, doneWriter, err := os.Pipe()
	background := &exec.Cmd{
		Path:        "/proc/self/exe",
		Args:        os.Args,
		Env:         append(os.Environ(), backgroundVariable+"=1"),
		Stdout:      os.Stdout,
		Stderr:      os.Stderr,
		ExtraFiles:  []*os.File{doneWriter},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err == nil {
		err = background.Start()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		return 1
	}
	doneWriter.Close()

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() { _ = background.Process.Signal(<-signals) }()

	if _, err := done.Read(make([]byte, 1)); err == nil {
		return 0
	}
	_ = background.Wait() // It has printed why it failed.
	return background.ProcessState.ExitCode()
}

// stayInBackground lets go of the terminal, and never returns.
func stayInBackground(t harness.T) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	harness.Must(t, err)
	harness.Must(t, unix.Dup2(int(null.Fd()), syscall.Stdout))
	harness.Must(t, unix.Dup2(int(null.Fd()), syscall.Stderr))
	_, err = syscall.Write(doneDescriptor, []byte{0})
	harness.Must(t, err)
	select {}
}
