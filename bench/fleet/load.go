// Runs one phase: creates objects on a schedule, and times each.

package main

import (
	"bufio"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"sharder/test/e2e/harness"
)

const (
	// A cluster is swept once more 6 s after its start.
	calmAfter = 7 * time.Second
	// An object that has no label this long after its phase was missed.
	missedAfter = 30 * time.Second
	// Only at this size is the stand-in's garbage collected within a phase.
	heapLimit = 2 << 30
)

type plan struct {
	name string
	// begin, if any, is called right before the first object.
	begin func()
	timed func(cluster int) bool
	// done is asked before each object, with the number so far.
	done func(objects int) bool
}

func lasts(d time.Duration) func(int) bool {
	return func(objects int) bool { return objects >= int(d.Seconds()*float64(*rate)) }
}

// calm ends a phase once each cluster has had an object, which opens its
// connection for patches, and the sharder has stopped connecting and listing.
// Work that goes on for longer than a timed phase is part of the steady state.
func (b *bench) calm() func(int) bool {
	var seen int64
	since, tooLong := time.Now(), lasts(*duration)
	return func(objects int) bool {
		if now := b.traffic.read(); now.Handshakes+now.Reads != seen {
			seen, since = now.Handshakes+now.Reads, time.Now()
		}
		return objects >= *size && (time.Since(since) >= calmAfter || tooLong(objects))
	}
}

// sample is one object's way from its creation to the arrival of its patch.
type sample struct {
	// at counts from the start of the phase, and late from when the object was due.
	at, late, latency time.Duration
	missed            bool
	// Readings at both ends.
	loop    [2]schedule
	traffic [2]traffic
}

// load creates objects on a fixed schedule, whatever the sharder does.
func (b *bench) load(p plan) phase {
	progress("%s", p.name)
	// A collection of thousands of connections' stacks and buffers takes both cores
	// for long enough to set a p99, and is no work of the sharder's.
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(heapLimit))

	var mu sync.Mutex
	var samples []sample
	pending := 0
	usageBefore, trafficBefore, clock := b.meter.usage(), b.traffic.read(), monotonic()
	start := time.Now()
	if p.begin != nil {
		p.begin()
	}
	for i := 0; !p.done(i); i++ {
		due := time.Duration(i) * time.Second / time.Duration(*rate)
		time.Sleep(due - time.Since(start))
		c := b.clusters[i%*size]
		if !p.timed(i % *size) {
			c.create(func(time.Duration) {})
			continue
		}
		s := sample{missed: true, loop: [2]schedule{b.meter.loop()}, traffic: [2]traffic{b.traffic.read()}, at: time.Since(start)}
		s.late = s.at - due
		mu.Lock()
		index := len(samples)
		samples, pending = append(samples, s), pending+1
		mu.Unlock()
		c.create(func(after time.Duration) {
			s.missed, s.latency, s.loop[1], s.traffic[1] = false, after, b.meter.loop(), b.traffic.read()
			mu.Lock()
			defer mu.Unlock()
			samples[index], pending = s, pending-1
		})
	}
	result := phase{Name: p.name, Seconds: time.Since(start).Seconds(), Usage: b.meter.usage().minus(usageBefore), Traffic: b.traffic.read().minus(trafficBefore)}

	mu.Lock()
	for deadline := time.Now().Add(missedAfter); pending > 0 && time.Now().Before(deadline); mu.Lock() {
		mu.Unlock()
		time.Sleep(10 * time.Millisecond)
	}
	final := slices.Clone(samples)
	mu.Unlock()
	for i := range final {
		if s := &final[i]; s.missed {
			s.latency, s.loop[1], s.traffic[1] = time.Since(start)-s.at, b.meter.loop(), b.traffic.read()
		}
	}
	if result.summarize(final); result.Missed > 0 {
		b.Errorf("%s: %d objects got no label", p.name, result.Missed)
	}
	b.writeTrace(p.name, clock, final)
	return result
}

// The clock is that of `perf record -k mono`. The last three count from the start of the run.
const traceHeader = "phase,monotonic_s,phase_s,late_ms,latency_ms,loop_running_ms,loop_queued_ms,handshakes,reads,watches"

func (b *bench) writeTrace(name string, clock time.Duration, samples []sample) {
	out := bufio.NewWriter(b.trace)
	for _, s := range samples {
		loop, seen := s.loop[1].minus(s.loop[0]), s.traffic[1]
		fmt.Fprintf(out, "%s,%.6f,%.4f,%.3f,%.3f,%.3f,%.3f,%d,%d,%d\n", name, (clock + s.at).Seconds(), s.at.Seconds(),
			ms(s.late), ms(s.latency), loop.RunningMs, loop.QueuedMs, seen.Handshakes, seen.Reads, seen.Watches)
	}
	harness.Must(b, out.Flush())
}
