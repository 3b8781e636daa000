// Sums up a phase, with what it takes to tell why its slow objects were slow.

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

type phase struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
	Objects int     `json:"objects"`
	Missed  int     `json:"missed"`
	P50     float64 `json:"p50Ms"`
	P90     float64 `json:"p90Ms"`
	P99     float64 `json:"p99Ms"`
	Max     float64 `json:"maxMs"`
	// How far behind its schedule the benchmark created objects.
	LateP99 float64 `json:"lateP99Ms"`
	Usage   usage   `json:"usage"`
	Traffic traffic `json:"traffic"`
	Tail    tail    `json:"tail"`
}

// tail is about the objects at the p99 and above.
type tail struct {
	Objects int `json:"objects"`
	// Each is put down to what took most of its time: the sharder's event loop at
	// work, that loop in the run queue, or else the stand-in, the kernel or a timer.
	LoopRunning int `json:"loopRunning"`
	LoopQueued  int `json:"loopQueued"`
	Other       int `json:"other"`
	// Those that were under way while the stand-in saw a TLS handshake begin.
	BesideHandshake int `json:"besideHandshake"`
	// How many were created in each tenth of the phase.
	ByTenth [10]int `json:"byTenth"`
	// A p99 that rests on few stalls will not repeat.
	Stalls  int     `json:"stalls"`
	Longest []stall `json:"longest"`
}

// stall is a stretch of time in which objects of the tail overlap.
type stall struct {
	AtSeconds float64  `json:"atSeconds"`
	Ms        float64  `json:"ms"`
	Objects   int      `json:"objects"`
	Loop      schedule `json:"loop"`
	Traffic   traffic  `json:"traffic"`
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

// summarize takes the samples in the order of their creation.
func (p *phase) summarize(samples []sample) {
	var latencies, lateness []float64
	for _, s := range samples {
		latencies, lateness = append(latencies, ms(s.latency)), append(lateness, ms(s.late))
		if s.missed {
			p.Missed++
		}
	}
	p.Objects, p.LateP99 = len(samples), quantile(lateness, 0.99)
	p.P50, p.P90, p.P99, p.Max = quantile(latencies, 0.5), quantile(latencies, 0.9), quantile(latencies, 0.99), slices.Max(latencies)

	slow := slices.DeleteFunc(slices.Clone(samples), func(s sample) bool { return ms(s.latency) < p.P99 })
	for _, s := range slow {
		p.Tail.add(s, int(10*s.at.Seconds()/p.Seconds))
	}
	stalls := stallsOf(slow)
	slices.SortFunc(stalls, func(a, b stall) int { return cmp.Compare(b.Ms, a.Ms) })
	p.Tail.Stalls, p.Tail.Longest = len(stalls), stalls[:min(3, len(stalls))]
}

func (t *tail) add(s sample, tenth int) {
	t.Objects++
	t.ByTenth[tenth]++
	if s.traffic[1].Handshakes > s.traffic[0].Handshakes {
		t.BesideHandshake++
	}
	loop := s.loop[1].minus(s.loop[0])
	switch other := ms(s.latency) - loop.RunningMs - loop.QueuedMs; max(loop.RunningMs, loop.QueuedMs, other) {
	case loop.RunningMs:
		t.LoopRunning++
	case loop.QueuedMs:
		t.LoopQueued++
	default:
		t.Other++
	}
}

func stallsOf(slow []sample) (stalls []stall) {
	end := func(s sample) time.Duration { return s.at + s.latency }
	for len(slow) > 0 {
		first, last, n := slow[0], slow[0], 1
		for ; n < len(slow) && slow[n].at <= end(last); n++ {
			if end(slow[n]) > end(last) {
				last = slow[n]
			}
		}
		stalls = append(stalls, stall{first.at.Seconds(), ms(end(last) - first.at), n, last.loop[1].minus(first.loop[0]), last.traffic[1].minus(first.traffic[0])})
		slow = slow[n:]
	}
	return stalls
}

func printPhases(phases []phase) {
	table := func(header string, row func(p phase) string) {
		fmt.Printf("\n| phase | %s |\n|%s\n", header, strings.Repeat("---|", strings.Count(header, "|")+2))
		for _, p := range phases {
			fmt.Printf("| %s | %s |\n", p.Name, row(p))
		}
	}
	table("seconds | objects | p50, p90, p99, max in ms | handshakes, reads, watches", func(p phase) string {
		return fmt.Sprintf("%.0f | %d | %.2f, %.2f, %.2f, %.1f | %v", p.Seconds, p.Objects, p.P50, p.P90, p.P99, p.Max, p.Traffic)
	})
	table("in % of a core: sharder's loop running, queued | stand-in running, queued | whole machine busy, stolen | stand-in's GCs | p99 of late creates in ms", func(p phase) string {
		u, percent := p.Usage, p.Seconds*10
		return fmt.Sprintf("%.1f, %.1f | %.1f, %.1f | %.1f, %.1f | %d | %.2f", u.Loop.RunningMs/percent, u.Loop.QueuedMs/percent,
			u.StandIn.RunningMs/percent, u.StandIn.QueuedMs/percent, u.MachineMs/percent, u.StolenMs/percent, u.Collections, p.LateP99)
	})
	table("slowest 1%: objects, stalls | mostly loop running, queued, other | beside a handshake | in each tenth of the phase", func(p phase) string {
		t := p.Tail
		return fmt.Sprintf("%d, %d | %d, %d, %d | %d | %v", t.Objects, t.Stalls, t.LoopRunning, t.LoopQueued, t.Other, t.BesideHandshake, t.ByTenth)
	})
	table("longest stalls (loop running, queued in ms; handshakes, reads, watches)", func(p phase) string {
		var texts []string
		for _, s := range p.Tail.Longest {
			texts = append(texts, fmt.Sprintf("%.1f ms at %.2f s (%.1f, %.1f; %v)", s.Ms, s.AtSeconds, s.Loop.RunningMs, s.Loop.QueuedMs, s.Traffic))
		}
		return strings.Join(texts, ", ")
	})
}
