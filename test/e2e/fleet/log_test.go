package fleet

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"sharder/test/e2e/harness"
)

// startWithLogPipe starts a sharder that logs each write to a pipe of one page, and returns the
// other end of that.
func startWithLogPipe(t *testing.T) (*harness.Sharder, *os.File) {
	const setPipeSize = 1031 // F_SETPIPE_SZ
	reader, writer, err := os.Pipe()
	harness.Must(t, err)
	defer writer.Close()
	t.Cleanup(func() { _ = reader.Close() })
	if _, _, errno := syscall.Syscall(syscall.SYS_FCNTL, writer.Fd(), setPipeSize, 4096); errno != 0 {
		t.Fatal(errno)
	}
	sharder := &harness.Sharder{MetricsAddress: harness.FreeAddress(t)}
	cmd := exec.Command(harness.Binary(t, "sharder"), "--kubeconfig="+control.Kubeconfig, "--leader-elect=false", "--zap-log-level=debug",
		"--health-probe-bind-address=0", "--admin-bind-address=0", "--metrics-secure=false", "--metrics-bind-address="+sharder.MetricsAddress)
	cmd.Stderr = writer
	sharder.Process = harness.StartProcess(t, "sharder", cmd)
	return sharder, reader
}

// causeLines has the sharder write n long lines.
func causeLines(ring *harness.Ring, prefix string, n int) {
	objects := ring.CreateObjects(prefix+strings.Repeat("x", 230), n)
	for _, object := range objects {
		ring.WaitUntilOn("a", object)
	}
}

func TestALogThatNobodyReadsHoldsUpNothing(t *testing.T) {
	ring := ringOfOne(t, "")
	sharder, log := startWithLogPipe(t)
	dropped := func() float64 { return sharder.Metrics(t).Sum("dropped_log_lines_total") }

	causeLines(ring, "first", 300)
	round := 0
	harness.Eventually(t, "lines are dropped", func() error {
		round++
		causeLines(ring, fmt.Sprint("round", round), 5)
		return harness.Equal(dropped() > 0, true)
	})

	t.Log("The reader comes back, and is told what it has missed.")
	lines := bufio.NewScanner(log)
	for lines.Scan() && !strings.Contains(lines.Text(), "Log lines were dropped") {
	}
	harness.Must(t, harness.Contains(lines.Text(), fmt.Sprintf(`"dropped":"%.0f"`, dropped())))

	t.Log("It stops reading again, and SIGTERM still ends the sharder.")
	causeLines(ring, "last", 20)
	sharder.Stop()
}

func TestAClosedLogDoesNotEndTheSharder(t *testing.T) {
	ring := ringOfOne(t, "")
	sharder, log := startWithLogPipe(t)
	harness.Must(t, log.Close())

	expectService(t, ring, control)
	harness.Eventually(t, "lines are dropped", func() error {
		return harness.Equal(sharder.Metrics(t).Sum("dropped_log_lines_total") > 0, true)
	})
	sharder.Stop()
}
