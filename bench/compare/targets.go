package main

import (
	"fmt"
	"slices"
	"strings"
)

// A verdict holds one mode to one of the project's targets. Low and High are the
// range of the runs.
type verdict struct {
	Target string  `json:"target"`
	Mode   string  `json:"mode"`
	Value  float64 `json:"value"`
	Low    float64 `json:"low"`
	High   float64 `json:"high"`
	Limit  float64 `json:"limit"`
	Met    bool    `json:"met"`
}

// noLimit is for a figure that is only reported.
const noLimit = -1

var judgedModes = []string{watch, policy}

// baseline is the mode that ours are compared with.
func (r *results) baseline() string {
	if slices.ContainsFunc(r.Samples, func(s sample) bool { return s.Mode == original }) {
		return original
	}
	return webhook
}

// judge leaves out a target for which the run has no figures.
func (r *results) judge() (verdicts []verdict) {
	// A figure is a function of the mode, and one is the divisor of a target that is no ratio.
	type figure func(mode string) spread
	one := func(string) spread { return spreadOf(1) }
	of := func(scenario, name string, m metric) figure {
		return func(mode string) spread { return r.spread(scenario, name, mode, m) }
	}
	// limits are for watch and policy, or one for both.
	hold := func(target string, value, divisor figure, limits ...float64) {
		for i, mode := range judgedModes {
			if v, d, limit := value(mode), divisor(mode), limits[i%len(limits)]; v.repeats > 0 && d.low > 0 {
				ratio := v.over(d)
				verdicts = append(verdicts, verdict{target, mode, ratio.median, ratio.low, ratio.high, limit, limit == noLimit || ratio.median <= limit})
			}
		}
	}
	compare := func(target string, value figure, limits ...float64) {
		hold(target+", over "+r.baseline(), value, func(string) spread { return value(r.baseline()) }, limits...)
	}

	child, labelled, childless := r.steadyCase(withChild), r.steadyCase(withLabelledChild), r.steadyCase(shape{})
	compare("with a child: until seen p50", of("steady", child, seenP50), 1.7, 0.8)
	compare("with a child: until seen p99", of("steady", child, seenP99), noLimit)
	compare("with a child that its shard labels: until seen p50", of("steady", labelled, seenP50), 1.2, 0.7)
	compare("with a child that its shard labels: until seen p99", of("steady", labelled, seenP99), noLimit)
	compare("with a child: control-plane CPU", of("steady", child, controlPlaneCPU), 1.4, 1)
	compare("no child: create latency p50", of("steady", childless, requestP50), 0.85, 0.9)
	compare("no child: until seen p50", of("steady", childless, seenP50), 1.4, 0.7)
	compare("no child: until seen p99", of("steady", childless, seenP99), 1.6, 0.9)
	compare("no child: control-plane CPU", of("steady", childless, controlPlaneCPU), 1.35, 1)
	compare("sharder CPU an object", of("steady", childless, sharderCPU), 0.4, 0.01)
	for _, name := range r.cases("families") {
		hold("peak memory in a failover of "+name+", MiB", of("families", name, peakMemory), one, 40)
	}
	if cases := r.cases("cold"); len(cases) > 0 {
		most := cases[len(cases)-1]
		compare("peak memory at "+most, of("cold", most, peakMemory), 0.25)
		hold("peak memory at "+most+", MiB", of("cold", most, peakMemory), one, 40)
	}
	if cases := r.cases("rest"); len(cases) > 0 {
		hold("memory at rest, 20000 objects over 2000",
			of("rest", objectsCase(20_000), peakMemory), of("rest", objectsCase(2_000), peakMemory), 1.15)
		for _, name := range cases {
			hold("idle CPU at "+name+", % of a core", of("rest", name, idleCPU), one, 1)
		}
	}
	for _, name := range r.cases("membership") {
		target, took := "time for "+name, of("membership", name, duration)
		switch {
		case name == "scale-out":
			compare(target, took, 1.1, 0.9)
		case name == "failover":
			compare(target, took, 0.8)
		case !strings.HasPrefix(name, "rolling update"):
			compare(target, took, 1)
		}
	}
	// The target is "as when it runs", and runs differ by about a tenth.
	hold("create latency p50, frozen over running", of("frozen", "frozen", requestP50), of("frozen", "running", requestP50), 1.1)

	for _, name := range r.cases("change") {
		if strings.HasPrefix(name, pacedRebalance) {
			hold("sweeps for "+name, of("change", name, sweepCount), one, 2)
			continue
		}
		hold("lists for "+name, of("change", name, listCount), one, 0)
		if strings.HasPrefix(name, pinnedCreates) {
			hold("patches for each of the "+name, of("change", name, patchCount), of("change", name, changeCount), 1)
		}
	}
	for _, verb := range []string{"get", "update", "patch"} {
		hold(verb+" through sharder-run: p50, over direct", of("relay", verb+", relayed", requestP50), of("relay", verb+", direct", requestP50), 1.15)
	}
	for _, name := range r.cases("relayed list") {
		hold("sharder-run's memory for a list of "+name+", MiB", of("relayed list", name, wrapperMemory), one, 30)
	}
	// The target is at least 4.5 times as many a second.
	hold("time for a reconciliation at 5 wrapped shards, over no wrapper",
		of("wrapped", unwrapped, reconciliations), of("wrapped", shardsCase(5), reconciliations), 0.222)
	for _, name := range r.cases("wrapped join") {
		hold("restarts of a wrapped shard for a join at "+name, of("wrapped join", name, restartCount), one, 1)
	}
	// Of the cases with the same owners, the one with the fewest shards comes first.
	fewest := map[string]string{}
	for _, name := range r.cases("leases") {
		_, owners, _ := strings.Cut(name, ", ")
		if few, found := fewest[owners]; found {
			hold("CPU of a renewal at "+name+", over "+few, of("leases", name, renewalCPU), of("leases", few, renewalCPU), 2)
			hold("connections for Lease writes at "+name, of("leases", name, leaseConnections), one, 32)
		} else {
			fewest[owners] = name
		}
	}
	return verdicts
}

// steadyCase is the first with that shape, or "".
func (r *results) steadyCase(s shape) string {
	for _, name := range r.cases("steady") {
		if strings.HasSuffix(name, "creates/s"+s.title) {
			return name
		}
	}
	return ""
}

func (r *results) targetTable() string {
	rows := [][]string{append([]string{"target"}, judgedModes...)}
	for _, v := range r.Targets {
		if rows[len(rows)-1][0] != v.Target {
			rows = append(rows, []string{v.Target, "", ""})
		}
		cell := spread{median: v.Value, low: v.Low, high: v.High, repeats: 1}.String()
		if !v.Met {
			cell += fmt.Sprintf(", ≤ %v: **missed**", v.Limit)
		} else if v.Limit != noLimit {
			cell += fmt.Sprintf(", ≤ %v: met", v.Limit)
		}
		rows[len(rows)-1][1+slices.Index(judgedModes, v.Mode)] = cell
	}
	return markdownTable(rows)
}
