package main

import (
	"fmt"
	"slices"
	"time"
)

var scenarioNames = []string{"steady", "cold", "rest", "membership", "frozen"}

// A plan says how much of each scenario to run.
type plan struct {
	// longRepeats is for the frozen sharder and for more than longObjects.
	repeats, longRepeats int

	// The first of creates is the one that the targets are judged on.
	creates []load
	updates load

	// warmUp comes before anything is timed. backgroundRate is that of the creates
	// beside a change of shards or a freeze.
	warmUp, backgroundRate int

	coldObjects []int
	idleTime    time.Duration

	membershipObjects int
	addedLatencies    []time.Duration
	// replacedShards is how many of the shards the rolling update gets to.
	replacedShards int

	freeze time.Duration
}

const longObjects = 10_000

var fullPlan = plan{
	repeats: 3, longRepeats: 1, warmUp: 100, backgroundRate: 50,
	creates: []load{
		{rate: 200, count: 1000},
		{rate: 100, count: 150, children: true},
		{rate: 400, count: 500},
		{rate: 1000, count: 700},
		{rate: 400, count: 200, children: true},
	},
	updates:           load{rate: 200, count: 200},
	coldObjects:       []int{2_000, 20_000, 100_000},
	idleTime:          3 * time.Second,
	membershipObjects: 1_000,
	addedLatencies:    []time.Duration{0, 50 * time.Millisecond},
	replacedShards:    shardCount,
	freeze:            30 * time.Second,
}

var quickPlan = plan{
	repeats: 1, longRepeats: 1, warmUp: 100, backgroundRate: 50,
	creates:           []load{{rate: 200, count: 600}, {rate: 800, count: 600}, {rate: 100, count: 100, children: true}},
	updates:           load{rate: 200, count: 200},
	coldObjects:       []int{2_000},
	idleTime:          time.Second,
	membershipObjects: 500,
	addedLatencies:    []time.Duration{0},
	replacedShards:    shardCount,
	freeze:            2 * time.Second,
}

var tinyPlan = plan{
	repeats: 1, longRepeats: 1, warmUp: 2, backgroundRate: 10,
	creates:           []load{{rate: 200, count: 20}, {rate: 200, count: 10, children: true}},
	updates:           load{rate: 200, count: 10},
	coldObjects:       []int{50},
	idleTime:          100 * time.Millisecond,
	membershipObjects: 50,
	addedLatencies:    []time.Duration{10 * time.Millisecond},
	replacedShards:    1,
	freeze:            500 * time.Millisecond,
}

// In a heat, the modes take turns at one scenario on one new control plane.
type heat struct {
	name  string
	round int
	modes []string
	run   func(*trial)
}

// heats orders the plan in rounds, each of which starts with another mode. So
// neither a warm control plane nor a slow minute favours any of them.
func (p plan) heats(scenarios, modes []string) (heats []heat) {
	// On existing objects a policy does nothing, so a run that is cut loses these first.
	var last []heat
	for round := range p.repeats {
		add := func(to *[]heat, scenario, detail string, suitable []string, run func(*trial)) {
			chosen := slices.DeleteFunc(slices.Clone(modes), func(mode string) bool { return !slices.Contains(suitable, mode) })
			if slices.Contains(scenarios, scenario) && len(chosen) > 0 {
				first := round * 2 % len(chosen)
				*to = append(*to, heat{scenario + detail, round, slices.Concat(chosen[first:], chosen[:first]), run})
			}
		}
		long := round < p.longRepeats

		add(&heats, "steady", "", allModes, (*trial).steady)
		for _, latency := range p.addedLatencies {
			add(&heats, "membership", latencySuffix(latency), sharderModes, func(t *trial) { t.membership(latency) })
		}
		if long {
			add(&heats, "frozen", "", allModes[1:], (*trial).frozen)
		}
		addSized := func(scenario string, run func(*trial, int)) {
			for _, objects := range p.coldObjects {
				sized, detail := func(t *trial) { run(t, objects) }, ", "+objectsCase(objects)
				if objects <= longObjects {
					add(&heats, scenario, detail, sharderModes, sized)
				} else if long {
					// So many objects leave their mark on a control plane, so none is shared.
					add(&heats, scenario, detail, []string{original}, sized)
					add(&heats, scenario, detail, []string{watch}, sized)
					add(&last, scenario, detail, []string{policy}, sized)
				}
			}
		}
		addSized("cold", (*trial).cold)
		addSized("rest", (*trial).rest)
	}
	return append(heats, last...)
}

func latencySuffix(latency time.Duration) string {
	if latency == 0 {
		return ""
	}
	return fmt.Sprintf(", %d ms added", latency.Milliseconds())
}
