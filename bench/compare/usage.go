package main

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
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

func peakMemoryMiB(t harness.T, process *harness.Process) float64 {
	return procNumber(t, "/proc/"+strconv.Itoa(process.Pid())+"/status", `VmHWM:\s*(\d+) kB`) / 1024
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

// meter starts to count what the mode costs. The function that it returns stops,
// and gives the cost for each object.
func (t *trial) meter() func(objects int) values {
	// Counting writes is work for the API server, so it stays outside the rest.
	writes := t.writes(t)
	bytes, controlPlane, sharder := loopbackBytes(t), cpuTime(t, t.APIServer, t.Etcd), cpuTime(t, t.sharder)
	return func(objects int) values {
		n := float64(objects)
		cost := values{
			controlPlaneCPU: milliseconds(cpuTime(t, t.APIServer, t.Etcd)-controlPlane) / n,
			trafficKiB:      (loopbackBytes(t) - bytes) / 1024 / n,
		}
		if t.sharder != nil {
			cost[sharderCPU] = milliseconds(cpuTime(t, t.sharder)-sharder) / n
			cost[peakMemory] = peakMemoryMiB(t, t.sharder)
		}
		cost[writeCount] = (t.writes(t) - writes) / n
		return cost
	}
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
	version := func(tool string) string {
		line, _, _ := strings.Cut(harness.Output(t, exec.Command(harness.Tool(t, tool), "--version")), "\n")
		return line[strings.LastIndexByte(line, ' ')+1:]
	}
	return machine{
		Started:    time.Now().UTC().Truncate(time.Second),
		CPU:        procText(t, "/proc/cpuinfo", `model name\s*: (.*)`),
		Cores:      runtime.NumCPU(),
		MemoryGiB:  int(procNumber(t, "/proc/meminfo", `MemTotal:\s*(\d+) kB`) / (1 << 20)),
		Kubernetes: version("kube-apiserver"),
		Etcd:       version("etcd"),
	}
}
