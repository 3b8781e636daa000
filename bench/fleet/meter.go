// Reads from the kernel who has had the cores, and who has waited for one.

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/metrics"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"sharder/test/e2e/harness"
)

// schedule is a thread's time on a core and in the run queue. The kernel adds to
// the first at each tick or switch, and to the second when a wait ends. So both
// are exact over a phase, and can be a tick off for a single object.
type schedule struct {
	RunningMs float64 `json:"runningMs"`
	QueuedMs  float64 `json:"queuedMs"`
}

func (s schedule) minus(o schedule) schedule {
	return schedule{s.RunningMs - o.RunningMs, s.QueuedMs - o.QueuedMs}
}

func parseSchedule(schedstat []byte) schedule {
	var ns [2]float64
	for i, field := range bytes.Fields(schedstat) {
		if i < len(ns) {
			ns[i], _ = strconv.ParseFloat(string(field), 64) // The kernel writes numbers.
		}
	}
	return schedule{ns[0] / 1e6, ns[1] / 1e6}
}

type usage struct {
	// Loop is the sharder's event loop, and StandIn all threads of this program.
	Loop        schedule `json:"loop"`
	StandIn     schedule `json:"standIn"`
	Collections uint64   `json:"standInCollections"`
	// What all processes have used, and what a hypervisor has withheld.
	MachineMs float64 `json:"machineMs"`
	StolenMs  float64 `json:"stolenMs"`
}

func (u usage) minus(o usage) usage {
	return usage{u.Loop.minus(o.Loop), u.StandIn.minus(o.StandIn), u.Collections - o.Collections, u.MachineMs - o.MachineMs, u.StolenMs - o.StolenMs}
}

type meter struct {
	t   harness.T
	pid int
	// Of the sharder's main thread, which runs its event loop.
	schedstat *os.File
}

func newMeter(t harness.T, pid int) *meter {
	schedstat, err := os.Open(fmt.Sprintf("/proc/%d/schedstat", pid))
	harness.Must(t, err)
	t.Cleanup(func() { _ = schedstat.Close() })
	return &meter{t, pid, schedstat}
}

// loop is cheap enough to be called for each object.
func (m *meter) loop() schedule {
	var buffer [80]byte
	n, _ := m.schedstat.ReadAt(buffer[:], 0) // The file is shorter.
	return parseSchedule(buffer[:n])
}

func (m *meter) usage() usage {
	cycles := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}}
	metrics.Read(cycles)
	u := usage{Loop: m.loop(), Collections: cycles[0].Value.Uint64()}

	threads, _ := filepath.Glob("/proc/self/task/*/schedstat") // The pattern is valid.
	for _, thread := range threads {
		content, _ := os.ReadFile(thread) // A thread that has just ended counts for nothing.
		one := parseSchedule(content)
		u.StandIn.RunningMs += one.RunningMs
		u.StandIn.QueuedMs += one.QueuedMs
	}

	stat, err := os.ReadFile("/proc/stat")
	harness.Must(m.t, err)
	var user, nice, system, idle, iowait, irq, softirq, stolen float64
	_, err = fmt.Sscanf(string(stat), "cpu %f %f %f %f %f %f %f %f", &user, &nice, &system, &idle, &iowait, &irq, &softirq, &stolen)
	harness.Must(m.t, err)
	const tickMs = 10
	u.MachineMs, u.StolenMs = (user+nice+system+irq+softirq)*tickMs, stolen*tickMs
	return u
}

// status is a number from the sharder's /proc/PID/status.
func (m *meter) status(name string) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", m.pid))
	harness.Must(m.t, err)
	number, err := strconv.Atoi(string(regexp.MustCompile(name + `:\s*(\d+)`).FindSubmatch(status)[1]))
	harness.Must(m.t, err)
	return number
}

func monotonic() time.Duration {
	const clockMonotonic = 1
	var now syscall.Timespec
	_, _, _ = syscall.Syscall(syscall.SYS_CLOCK_GETTIME, clockMonotonic, uintptr(unsafe.Pointer(&now)), 0) // This clock always exists.
	return time.Duration(now.Nano())
}
