package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sharder/test/e2e/harness"
)

// A metric is a key in results.json.
type metric string

const (
	duration        metric = "seconds"
	catchUp         metric = "catchUpSeconds"
	moveCount       metric = "objectsMoved"
	throughput      metric = "objectsPerSecond"
	requestP50      metric = "requestP50Ms"
	requestP99      metric = "requestP99Ms"
	seenP50         metric = "seenP50Ms"
	seenP99         metric = "seenP99Ms"
	writeCount      metric = "writesPerObject"
	trafficKiB      metric = "trafficKiBPerObject"
	controlPlaneCPU metric = "controlPlaneCpuMsPerObject"
	sharderCPU      metric = "sharderCpuMsPerObject"
	peakMemory      metric = "peakMemoryMiB"
	idleCPU         metric = "idleCpuPercent"

	changeCount          metric = "changes"
	listCount            metric = "listPages"
	sweepCount           metric = "sweeps"
	watchCount           metric = "watches"
	getCount             metric = "gets"
	patchCount           metric = "patches"
	totalKiB             metric = "trafficKiB"
	totalSharderCPU      metric = "sharderCpuMs"
	totalControlPlaneCPU metric = "controlPlaneCpuMs"

	renewalCPU       metric = "sharderCpuMsPerRenewal"
	renewalRequests  metric = "requestsPerRenewal"
	renewalKiB       metric = "trafficKiBPerRenewal"
	leaseWrites      metric = "leaseWrites"
	leaseConnections metric = "leaseConnections"

	reconciliations  metric = "reconciliationsPerSecond"
	controllerMemory metric = "controllerMemoryMiB"
	wrapperMemory    metric = "wrapperMemoryMiB"
	wrapperCPU       metric = "wrapperCpuMs"
	standstill       metric = "standstillSeconds"
	restartCount     metric = "restarts"
)

var metricTitles = map[metric]string{
	duration:        "time, s",
	catchUp:         "catch-up, s",
	moveCount:       "objects moved",
	throughput:      "objects/s",
	requestP50:      "request p50, ms",
	requestP99:      "request p99, ms",
	seenP50:         "seen p50, ms",
	seenP99:         "seen p99, ms",
	writeCount:      "writes/object",
	trafficKiB:      "KiB/object",
	controlPlaneCPU: "control-plane CPU, ms/object",
	sharderCPU:      "sharder CPU, ms/object",
	peakMemory:      "peak memory, MiB",
	idleCPU:         "idle CPU, % of a core",

	changeCount:          "changes",
	listCount:            "list pages",
	sweepCount:           "sweeps",
	watchCount:           "watches opened",
	getCount:             "GETs",
	patchCount:           "patches",
	totalKiB:             "KiB",
	totalSharderCPU:      "sharder CPU, ms",
	totalControlPlaneCPU: "control-plane CPU, ms",

	renewalCPU:       "sharder CPU, ms/renewal",
	renewalRequests:  "requests/renewal",
	renewalKiB:       "KiB/renewal",
	leaseWrites:      "Lease writes at the start",
	leaseConnections: "their connections",

	reconciliations:  "reconciliations/s",
	controllerMemory: "a controller's peak memory, MiB",
	wrapperMemory:    "a wrapper's peak memory, MiB",
	wrapperCPU:       "wrapper CPU, ms",
	standstill:       "a shard stands still, s",
	restartCount:     "restarts of a shard",
}

var tables = []struct {
	scenario, title string
	columns         []metric
}{
	{"steady", "Steady creates", []metric{throughput, requestP50, requestP99, seenP50, seenP99, writeCount, trafficKiB, controlPlaneCPU, sharderCPU, peakMemory}},
	{"chains", "Steady creates with partitionBy: RootOwner (costs are for each chain)", []metric{throughput, requestP50, requestP99, seenP50, seenP99, writeCount, trafficKiB, controlPlaneCPU, sharderCPU, peakMemory}},
	{"updates", "Updates of labelled objects", []metric{requestP50, requestP99, seenP50, seenP99, writeCount, trafficKiB, controlPlaneCPU, sharderCPU}},
	{"cold", "Cold start on unlabelled objects", []metric{duration, writeCount, trafficKiB, controlPlaneCPU, sharderCPU, peakMemory}},
	{"rest", "Start on labelled objects, and at rest", []metric{writeCount, trafficKiB, controlPlaneCPU, sharderCPU, peakMemory, idleCPU}},
	{"membership", "Changes of shards under load (costs are for each object moved)", []metric{duration, moveCount, requestP50, seenP50, seenP99, writeCount, controlPlaneCPU, sharderCPU}},
	{"families", "Failover of whole families", []metric{duration, moveCount, writeCount, trafficKiB, controlPlaneCPU, sharderCPU, peakMemory}},
	{"frozen", "Creates with a frozen sharder", []metric{requestP50, requestP99, seenP50, seenP99, catchUp}},
	{"change", "Changes beside settled owners with a child each (costs are totals)", []metric{changeCount, listCount, sweepCount, watchCount, getCount, patchCount, totalKiB, totalSharderCPU, totalControlPlaneCPU, peakMemory}},
	{"leases", "Leases", []metric{renewalCPU, renewalRequests, renewalKiB, leaseWrites, leaseConnections, peakMemory}},
	{"relay", "Requests through sharder-run", []metric{requestP50, requestP99}},
	{"relayed list", "A list through sharder-run", []metric{duration, totalKiB, wrapperCPU, wrapperMemory}},
	{"wrapped", "A controller under sharder-run", []metric{reconciliations, controllerMemory, wrapperMemory}},
	{"wrapped join", "A fourth shard joins under sharder-run", []metric{duration, standstill, restartCount}},
}

type values map[metric]float64

// A sample is what one trial measured of one case.
type sample struct {
	Scenario string `json:"scenario"`
	Case     string `json:"case"`
	Mode     string `json:"mode"`
	Values   values `json:"values"`
}

type results struct {
	Machine  machine   `json:"machine"`
	Targets  []verdict `json:"targets"`
	Failures []string  `json:"failedTrials"`
	Samples  []sample  `json:"samples"`
}

// A spread sums up the repeats of one measurement. There may be none.
type spread struct {
	median, low, high float64
	repeats           int
	runs              []float64 // In their order.
}

func (r *results) spread(scenario, name, mode string, m metric) spread {
	var found []float64
	for _, s := range r.Samples {
		if value, ok := s.Values[m]; ok && s.Scenario == scenario && s.Case == name && s.Mode == mode {
			found = append(found, value)
		}
	}
	return spreadOf(found...)
}

func spreadOf(runs ...float64) spread {
	if len(runs) == 0 {
		return spread{}
	}
	return spread{quantile(runs, 0.5), slices.Min(runs), slices.Max(runs), len(runs), runs}
}

// over is the ratio of the medians. Its range is that of the ratios of runs that
// were next to each other, or else of the extremes.
func (s spread) over(divisor spread) spread {
	ratio := spread{median: s.median / divisor.median, low: s.low / divisor.high, high: s.high / divisor.low, repeats: s.repeats}
	if s.repeats == divisor.repeats {
		ratios := make([]float64, s.repeats)
		for i := range ratios {
			ratios[i] = s.runs[i] / divisor.runs[i]
		}
		ratio.low, ratio.high = slices.Min(ratios), slices.Max(ratios)
	}
	return ratio
}

func (s spread) String() string {
	switch {
	case s.repeats == 0:
		return ""
	case number(s.low) == number(s.high):
		return number(s.median)
	}
	return fmt.Sprintf("%s (%s–%s)", number(s.median), number(s.low), number(s.high))
}

// number keeps three digits, and all those before the point.
func number(value float64) string {
	if value == 0 {
		return "0"
	}
	return strconv.FormatFloat(value, 'f', min(4, max(0, 2-int(math.Floor(math.Log10(math.Abs(value)))))), 64)
}

// cases lists those of a scenario in the order in which they were first run.
func (r *results) cases(scenario string) (names []string) {
	for _, s := range r.Samples {
		if s.Scenario == scenario && !slices.Contains(names, s.Case) {
			names = append(names, s.Case)
		}
	}
	return names
}

func readResults(t harness.T, folder string) *results {
	path := filepath.Join(folder, "results.json")
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	r := &results{}
	if err := json.Unmarshal(content, r); err != nil {
		t.Fatalf("%s is not as bench/run writes it: %v", path, err)
	}
	return r
}

func (r *results) write(t harness.T, folder string) {
	r.Targets = r.judge()
	files := r.plots()
	files["results.json"] = string(marshal(t, r)) + "\n"
	files["results.md"] = r.markdown()
	harness.Must(t, os.MkdirAll(folder, 0o755))
	for name, content := range files {
		harness.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644))
	}
}

func marshal(t harness.T, value any) []byte {
	content, err := json.MarshalIndent(value, "", " ")
	harness.Must(t, err)
	return content
}

func (r *results) markdown() string {
	var out strings.Builder
	m := r.Machine
	fmt.Fprintf(&out, "# Benchmark results\n\nWritten by `bench/run` on %d cores (%s) with %d GiB, kube-apiserver %s and etcd %s.\n",
		m.Cores, m.CPU, m.MemoryGiB, m.Kubernetes, m.Etcd)
	out.WriteString("Each cell is the median of its runs, with the lowest and the highest in brackets.\n")
	for _, failure := range r.Failures {
		fmt.Fprintf(&out, "\n**Failed and left out:** %s\n", failure)
	}
	fmt.Fprintf(&out, "\n## Targets\n\n%s", r.targetTable())

	for _, table := range tables {
		rows := [][]string{{"case", "mode", "runs"}}
		for _, column := range table.columns {
			rows[0] = append(rows[0], metricTitles[column])
		}
		for _, name := range r.cases(table.scenario) {
			for _, mode := range allModes {
				runs := r.spread(table.scenario, name, mode, table.columns[0]).repeats
				row := []string{name, mode, strconv.Itoa(runs)}
				for _, column := range table.columns {
					row = append(row, r.spread(table.scenario, name, mode, column).String())
				}
				if runs > 0 {
					rows = append(rows, row)
				}
			}
		}
		if len(rows) > 1 {
			fmt.Fprintf(&out, "\n## %s\n\n%s", table.title, markdownTable(rows))
		}
	}
	return out.String()
}

func markdownTable(rows [][]string) string {
	var out strings.Builder
	for i, row := range rows {
		fmt.Fprintf(&out, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&out, "|%s\n", strings.Repeat("---|", len(row)))
		}
	}
	return out.String()
}
