package main

import "sharder/test/e2e/harness"

// In a heat, each mode has one trial at one scenario.
type heat struct {
	name     string
	round    int
	modes    []string
	scenario func(*trial)
	// sideBySide gives each mode a control plane, and lets the scenario cut its
	// work into turns. A machine's speed drifts by more than the modes differ,
	// and short turns make the drift the same for all.
	sideBySide bool
}

// run calls report, from its own goroutine, as each copy of template finishes.
func (h heat) run(t harness.T, template trial, report func(finished *trial, passed bool)) {
	trials := make([]*trial, len(h.modes))
	for i, mode := range h.modes {
		next := template
		next.mode, trials[i] = mode, &next
		if i == 0 || h.sideBySide {
			next.cluster = startCluster(t)
		} else {
			next.cluster = trials[0].cluster
		}
	}
	if h.sideBySide {
		h.takeTurns(trials, report)
		return
	}
	for i, trial := range trials {
		if i > 0 {
			trial.reset(t)
		}
		report(trial, h.passes(trial))
	}
}

func (h heat) passes(trial *trial) bool {
	return harness.Run(trial.mode, func(t harness.T) { trial.run(t, h.scenario) }) == 0
}

// takeTurns runs one trial at a time until it yields, and then the next.
func (h heat) takeTurns(trials []*trial, report func(*trial, bool)) {
	type runner struct {
		*trial
		resume chan struct{}
	}
	var queue []runner
	yielded, ended := make(chan struct{}), make(chan bool)
	for _, trial := range trials {
		r := runner{trial, make(chan struct{})}
		r.endTurn = func() { yielded <- struct{}{}; <-r.resume }
		go func() { <-r.resume; ended <- h.passes(trial) }()
		queue = append(queue, r)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		queue[0].resume <- struct{}{}
		select {
		case <-yielded:
			queue = append(queue, queue[0])
		case passed := <-ended:
			report(queue[0].trial, passed)
		}
	}
}
