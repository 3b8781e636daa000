package main

import (
	"os"
	"regexp"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"sharder/test/e2e/harness"
)

// cpuTime is what all threads of the processes have used. A nil one counts for nothing.
func cpuTime(t harness.T, processes ...*harness.Process) (total time.Duration) {
	for _, process := range processes {
		if process != nil {
			var used unix.Timespec
			clock := int32(^process.Pid()<<3 | 2) // As clock_getcpuclockid(3) makes it.
			harness.Must(t, unix.ClockGettime(clock, &used))
			total += time.Duration(used.Nano())
		}
	}
	return total
}

func peakMemoryMiB(t harness.T, pid int) float64 {
	return procNumber(t, "/proc/"+strconv.Itoa(pid)+"/status", `VmHWM:\s*(\d+) kB`) / 1024
}

// loopbackBytes counts all traffic on this machine: that of clients, shards,
// the sharder and etcd.
func loopbackBytes(t harness.T) float64 { return procNumber(t, "/proc/net/dev", `\blo:\s*(\d+)`) }

func procNumber(t harness.T, path, pattern string) float64 {
	number, err := strconv.ParseFloat(procText(t, path, pattern), 64)
	harness.Must(t, err)
	return number
}

// procText is what the pattern's group matches in a file, or "".
func procText(t harness.T, path, pattern string) string {
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	if match := regexp.MustCompile(pattern).FindSubmatch(content); match != nil {
		return string(match[1])
	}
	return ""
}

// A meter counts what the mode costs.
type meter struct {
	trial *trial
	// start is the reading from which on the costs count.
	start  values
	writes float64
}

func (t *trial) startMeter() *meter {
	// Counting writes is work for the API server, so it stays outside the rest.
	m := &meter{trial: t, writes: t.writes(t)}
	m.start = m.read()
	return m
}

func (m *meter) read() values {
	t := m.trial
	reading := values{controlPlaneCPU: milliseconds(cpuTime(t, t.APIServer, t.Etcd)), trafficKiB: loopbackBytes(t) / 1024}
	if t.sharder != nil {
		reading[sharderCPU] = milliseconds(cpuTime(t, t.sharder))
	}
	return reading
}

// leaveOut calls f, and does not count that time.
func (m *meter) leaveOut(f func()) {
	before := m.read()
	f()
	for name, after := range m.read() {
		m.start[name] += after - before[name]
	}
}

// perObject gives the costs so far.
func (m *meter) perObject(objects int) values {
	t, cost := m.trial, m.read()
	for name := range cost {
		cost[name] = (cost[name] - m.start[name]) / float64(objects)
	}
	if t.sharder != nil {
		cost[peakMemory] = peakMemoryMiB(t, t.sharder.Pid())
	}
	cost[writeCount] = (t.writes(t) - m.writes) / float64(objects)
	return cost
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

type machine struct {
	Started    time.Time `json:"started"`
	CPU        string    `json:"cpu"`
	Cores      int       `json:"cores"`
	MemoryGiB  int       `json:"memoryGiB"`
	Kubernetes string    `json:"kubernetes"`
	Etcd       string    `json:"etcd"`
}

func describeMachine(t harness.T) machine {
	return machine{
		Started:    time.Now().UTC().Truncate(time.Second),
		CPU:        procText(t, "/proc/cpuinfo", `model name\s*: (.*)`),
		Cores:      runtime.NumCPU(),
		MemoryGiB:  int(procNumber(t, "/proc/meminfo", `MemTotal:\s*(\d+) kB`) / (1 << 20)),
		Kubernetes: "v" + harness.KubernetesVersion(t).String(),
		Etcd:       harness.EtcdVersion(t).String(),
	}
}
