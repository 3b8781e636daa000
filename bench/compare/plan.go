package main

import (
	"fmt"
	"slices"
	"time"
)

var scenarioNames = []string{"steady", "chains", "cold", "rest", "membership", "families", "frozen", "change", "leases", "wrapper"}

// A plan says how much of each scenario to run.
type plan struct {
	// longRepeats is for the frozen sharder, for "families" and for more than longObjects.
	repeats, longRepeats int
	// sharderFlags are for this project's sharder.
	sharderFlags []string

	// The first of creates has no children. The targets are judged on the first of each shape.
	creates         []load
	updates, chains load

	// warmUp comes before anything is timed. backgroundRate is that of the creates
	// beside a change of shards or a freeze.
	warmUp, backgroundRate int
	// startUp is how long a sharder may take for what it does only once: ours
	// sweeps again after 6 s. pause lets the work after a change of shards end.
	startUp, pause time.Duration

	coldObjects []int
	idleTime    time.Duration

	membershipObjects int
	addedLatencies    []time.Duration
	// extraShards join and leave one after another. replacedShards is how many of
	// the shards the rolling update gets to.
	extraShards, replacedShards int

	// What fails over in "families": objects in chains, and the children of one owner.
	familyObjects, manyChildren int

	freeze time.Duration

	// settledOwners are the sizes of the ring in "change" and "leases".
	settledOwners    []int
	acknowledgeAfter time.Duration
	cuts             int
	cutPeriod        time.Duration
	// The cost of a renewal with the last of leaseCounts is compared with that with the first.
	leaseCounts []int
	renewals    int

	// For "wrapper". Throughput is measured on the last of wrappedObjects, and no shards stand for no wrapper.
	relayedRequests, relayedObjects int
	wrappedObjects, wrappedShards   []int
	wrappedWork                     time.Duration
}

const longObjects = 10_000

var fullPlan = plan{
	repeats: 3, longRepeats: 1, warmUp: 400, backgroundRate: 50,
	startUp: 7 * time.Second, pause: time.Second,
	creates: []load{
		{rate: 200, count: 200, turns: 12},
		{rate: 100, count: 100, turns: 8, shape: withChild},
		{rate: 100, count: 100, turns: 8, shape: withLabelledChild},
		{rate: 400, count: 500, turns: 1},
		{rate: 1000, count: 700, turns: 1},
		{rate: 400, count: 200, turns: 1, shape: withChild},
	},
	chains:            load{rate: 50, count: 50, turns: 8, shape: withChain},
	familyObjects:     100_000,
	manyChildren:      2_000,
	updates:           load{rate: 200, count: 200},
	coldObjects:       []int{2_000, 20_000, 100_000},
	idleTime:          3 * time.Second,
	membershipObjects: 1_000,
	addedLatencies:    []time.Duration{0, 50 * time.Millisecond},
	extraShards:       3,
	replacedShards:    shardCount,
	freeze:            30 * time.Second,
	settledOwners:     []int{10_000, 100_000},
	acknowledgeAfter:  100 * time.Millisecond,
	cuts:              10,
	cutPeriod:         3 * time.Second,
	leaseCounts:       []int{50, 1_000},
	renewals:          2_000,
	relayedRequests:   1_000,
	relayedObjects:    100_000,
	wrappedObjects:    []int{1_000, 20_000},
	wrappedShards:     []int{0, 1, 3, 5},
	wrappedWork:       5 * time.Second,
}

var quickPlan = plan{
	repeats: 1, longRepeats: 1, warmUp: 100, backgroundRate: 50,
	startUp: 7 * time.Second, pause: time.Second,
	creates: []load{
		{rate: 200, count: 200, turns: 3},
		{rate: 100, count: 100, turns: 2, shape: withChild},
		{rate: 100, count: 100, turns: 2, shape: withLabelledChild},
		{rate: 800, count: 600, turns: 1},
	},
	chains:            load{rate: 50, count: 50, turns: 2, shape: withChain},
	familyObjects:     3_000,
	manyChildren:      2_000,
	updates:           load{rate: 200, count: 200},
	coldObjects:       []int{2_000},
	idleTime:          time.Second,
	membershipObjects: 500,
	addedLatencies:    []time.Duration{0},
	extraShards:       1,
	replacedShards:    shardCount,
	freeze:            2 * time.Second,
	settledOwners:     []int{2_000},
	acknowledgeAfter:  300 * time.Millisecond,
	cuts:              3,
	cutPeriod:         3 * time.Second,
	leaseCounts:       []int{50, 1_000},
	renewals:          500,
	relayedRequests:   300,
	relayedObjects:    5_000,
	wrappedObjects:    []int{1_000},
	wrappedShards:     []int{0, 5},
	wrappedWork:       2 * time.Second,
}

var tinyPlan = plan{
	repeats: 1, longRepeats: 1, warmUp: 2, backgroundRate: 10,
	creates: []load{
		{rate: 200, count: 10, turns: 2},
		{rate: 200, count: 10, turns: 1, shape: withChild},
		{rate: 200, count: 10, turns: 1, shape: withLabelledChild},
	},
	chains:            load{rate: 200, count: 10, turns: 1, shape: withChain},
	familyObjects:     30,
	manyChildren:      20,
	updates:           load{rate: 200, count: 10},
	coldObjects:       []int{50},
	idleTime:          100 * time.Millisecond,
	membershipObjects: 50,
	addedLatencies:    []time.Duration{10 * time.Millisecond},
	extraShards:       1,
	replacedShards:    1,
	freeze:            500 * time.Millisecond,
	settledOwners:     []int{50},
	acknowledgeAfter:  10 * time.Millisecond,
	cuts:              1,
	cutPeriod:         500 * time.Millisecond,
	leaseCounts:       []int{3},
	renewals:          10,
	relayedRequests:   5,
	relayedObjects:    50,
	wrappedObjects:    []int{50},
	wrappedShards:     []int{0},
	wrappedWork:       200 * time.Millisecond,
}

// heats orders the plan in rounds, each of which starts with another mode. So
// neither a warm control plane nor a slow minute favours any of them.
func (p plan) heats(scenarios, modes []string) (heats []heat) {
	for round := range p.repeats {
		add := func(scenario, detail string, suitable []string, run func(*trial)) {
			chosen := slices.DeleteFunc(slices.Clone(modes), func(mode string) bool { return !slices.Contains(suitable, mode) })
			if slices.Contains(scenarios, scenario) && len(chosen) > 0 {
				first := round * 2 % len(chosen)
				heats = append(heats, heat{scenario + detail, round, slices.Concat(chosen[first:], chosen[:first]), run, scenario == "steady" || scenario == "chains"})
			}
		}
		long := round < p.longRepeats

		add("steady", "", allModes, (*trial).steady)
		// Neither webhook can keep a chain together.
		add("chains", "", []string{prelabelled, watch, policy}, (*trial).chains)
		for _, latency := range p.addedLatencies {
			add("membership", latencySuffix(latency), sharderModes, func(t *trial) { t.membership(latency) })
		}
		if long {
			add("frozen", "", allModes[1:], (*trial).frozen)
			add("families", ", chains", []string{watch}, func(t *trial) { t.failOverChains(p.familyObjects) })
			add("families", ", one owner", []string{watch}, func(t *trial) { t.failOverOneOwner(p.manyChildren) })
		}
		add("wrapper", ", requests", []string{watch}, (*trial).relayRequests)
		if long {
			add("wrapper", ", a list", []string{watch}, func(t *trial) { t.relayList(p.relayedObjects) })
		}
		for _, shards := range p.wrappedShards {
			add("wrapper", ", "+shardsCase(shards), []string{watch}, func(t *trial) { t.wrappedThroughput(shards) })
		}
		for _, objects := range p.wrappedObjects {
			add("wrapper", ", a join at "+objectsCase(objects), []string{watch}, func(t *trial) { t.wrappedJoin(objects) })
		}
		addSized := func(scenario string, run func(*trial, int)) {
			for _, objects := range p.coldObjects {
				sized, detail := func(t *trial) { run(t, objects) }, ", "+objectsCase(objects)
				if objects <= longObjects {
					add(scenario, detail, sharderModes, sized)
				} else if long {
					// So many objects leave their mark on a control plane, so none is shared.
					for _, mode := range sharderModes {
						add(scenario, detail, []string{mode}, sized)
					}
				}
			}
		}
		addSized("cold", (*trial).cold)
		addSized("rest", (*trial).rest)
		for _, owners := range p.settledOwners {
			if owners > longObjects && !long {
				continue
			}
			add("change", besideOwners("", owners), []string{watch}, func(t *trial) { t.change(owners) })
			for _, shards := range p.leaseCounts {
				add("leases", ", "+renewalsCase(shards, owners), []string{watch}, func(t *trial) { t.leases(shards, owners) })
			}
		}
	}
	return heats
}

func latencySuffix(latency time.Duration) string {
	if latency == 0 {
		return ""
	}
	return fmt.Sprintf(", %d ms added", latency.Milliseconds())
}
