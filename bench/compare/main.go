// Command compare measures the ways in which an object can get its shard label,
// side by side on real control planes. bench/run builds and starts it, and
// docs/performance.md explains the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"sharder/test/e2e/harness"
)

type options struct {
	plan             plan
	modes, scenarios []string
	peer, out        string
	reportOnly       bool
}

func main() {
	options, err := parseFlags()
	if err != nil {
		fmt.Fprintf(os.Stderr, "bench/run: %v\n", err)
		os.Exit(2)
	}
	os.Exit(harness.Run("bench", func(t harness.T) {
		var results *results
		if options.reportOnly {
			results = readResults(t, options.out)
		} else {
			results = measure(t, options)
		}
		results.write(t, options.out)
		fmt.Printf("%s\nThe tables, JSON and plots are in %s\n", results.targetTable(), options.out)
	}))
}

func parseFlags() (o options, err error) {
	quick := flag.Bool("quick", false, "run a short plan, in a few minutes")
	tiny := flag.Bool("tiny", false, "only check that the benchmark works; the figures mean nothing")
	repeats := flag.Int("repeats", 0, "how often to repeat each case (3, and the longest cases once)")
	objects := flag.Int("objects", 0, "run cold, rest, families, change and leases with only this many objects")
	count := flag.Bool("count-objects", true, "let the sharder count each shard's objects, as it does by default")
	modes := flag.String("modes", "", "measure only these of "+strings.Join(allModes, ","))
	scenarios := flag.String("scenarios", "", "run only these of "+strings.Join(scenarioNames, ","))
	flag.StringVar(&o.peer, "peer", "", "`path` of the sharder of kubernetes-controller-sharding, for the mode \"original\"")
	flag.StringVar(&o.out, "out", harness.RepoPath("build", "bench-results"), "`folder` for the results")
	flag.BoolVar(&o.reportOnly, "report", false, "measure nothing, and write tables and plots from the folder's results.json")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: bench/run [options]")
		flag.PrintDefaults()
	}
	flag.Parse()

	switch {
	case flag.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; see --help", flag.Arg(0))
	case *repeats < 0 || *objects < 0:
		return o, errors.New("--repeats and --objects must be 1 or more")
	case *tiny:
		o.plan = tinyPlan
	case *quick:
		o.plan = quickPlan
	default:
		o.plan = fullPlan
	}
	if *repeats > 0 {
		o.plan.repeats, o.plan.longRepeats = *repeats, *repeats
	}
	if !*count {
		o.plan.sharderFlags = []string{"--metrics-count-objects=false"}
	}
	if *objects > 0 {
		o.plan.coldObjects, o.plan.settledOwners = []int{*objects}, []int{*objects}
		o.plan.familyObjects = *objects
	}
	if o.scenarios, err = choose("--scenarios", *scenarios, scenarioNames); err != nil {
		return o, err
	}
	if o.modes, err = choose("--modes", *modes, allModes); err != nil {
		return o, err
	}
	if o.peer != "" {
		if _, err := exec.LookPath(o.peer); err != nil {
			return o, fmt.Errorf("--peer must name a program: %w", err)
		}
	} else if i := slices.Index(o.modes, original); i >= 0 {
		if *modes != "" {
			return o, errors.New("the mode \"original\" needs --peer PATH")
		}
		o.modes = slices.Delete(o.modes, i, i+1)
	}
	return o, nil
}

// choose reads a list with commas. An empty one stands for all that is known.
func choose(flagName, list string, known []string) ([]string, error) {
	if list == "" {
		return slices.Clone(known), nil
	}
	chosen := strings.Split(list, ",")
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%s has the unknown name %q; choose from %s", flagName, name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

// measure runs the plan. It writes the results after each trial, so a run that
// is interrupted keeps what it has measured.
func measure(t harness.T, o options) *results {
	results := &results{Machine: describeMachine(t)}
	results.write(t, o.out)
	if i := slices.Index(o.modes, policy); i >= 0 && !harness.ServesAdmissionPolicies(harness.KubernetesVersion(t)) {
		t.Logf("Kubernetes %s serves no MutatingAdmissionPolicy, so the mode %q is left out", results.Machine.Kubernetes, policy)
		o.modes = slices.Delete(o.modes, i, i+1)
	}
	needsFamilies := func(scenario string) bool { return slices.Contains(familyScenarios, scenario) }
	if slices.ContainsFunc(o.scenarios, needsFamilies) && !knowsFamilies(t) {
		t.Logf("this sharder does not know partitionBy: RootOwner, so the scenarios %q are left out", familyScenarios)
		o.scenarios = slices.DeleteFunc(o.scenarios, needsFamilies)
	}
	if slices.Contains(o.scenarios, "wrapper") && !harness.HasBinary("sharder-run") {
		t.Logf("there is no sharder-run beside this sharder, so the scenario \"wrapper\" is left out")
		o.scenarios = slices.DeleteFunc(o.scenarios, func(scenario string) bool { return scenario == "wrapper" })
	}
	heats := o.plan.heats(o.scenarios, o.modes)
	began := time.Now()
	for i, heat := range heats {
		// A trial that fails is reported, and the others go on.
		code := harness.Run(heat.name, func(heatT harness.T) {
			label := fmt.Sprintf("%s, round %d", heat.name, heat.round+1)
			t.Logf("[%d/%d, %v] %s: %s", i+1, len(heats), time.Since(began).Round(time.Second), label, strings.Join(heat.modes, ", "))
			heat.run(heatT, trial{plan: o.plan, peer: o.peer}, func(finished *trial, passed bool) {
				if passed {
					results.Samples = append(results.Samples, finished.samples...)
				} else {
					results.Failures = append(results.Failures, label+": "+finished.mode)
					heatT.Errorf("the trial of %s failed, and its figures are left out", finished.mode)
				}
				results.write(heatT, o.out)
			})
		})
		if code > 1 {
			t.Fatalf("interrupted; the results so far are in %s", o.out)
		} else if code != 0 {
			t.Errorf("%s failed", heat.name)
		}
	}
	return results
}
