// What a tenth of the clusters cost the others while they hang.

package main

import (
	"fmt"
	"path/filepath"
	"slices"

	"k8s.io/client-go/tools/clientcmd"

	"sharder/test/e2e/harness"
)

type hangResults struct {
	growth
	Busy      footprint `json:"busy"`
	TenthHung footprint `json:"tenthHung"`
	// Settling is what comes before each round: the end of the start-up, or the recovery of the hung clusters.
	Settling []phase `json:"settling"`
	Healthy  []phase `json:"healthy"`
	Hung     []phase `json:"hung"`
}

func mayHang(cluster int) bool { return cluster%10 == 0 }

func (b *bench) measureHangs() (r hangResults) {
	file := filepath.Join(harness.TempDir(b), "kubeconfig")
	r.growth = b.engage(func(n int) { harness.Must(b, clientcmd.WriteToFile(*b.kubeconfig(n), file)) }, "--workload-kubeconfig="+file)

	// The same clusters are timed in every phase.
	timed := func(cluster int) bool { return !mayHang(cluster) }
	setHangs := func(kind func(nth int) hang) {
		for i, c := range b.clusters {
			if mayHang(i) {
				c.setHang(kind(i / 10))
			}
		}
	}
	for round := 1; round <= *rounds; round++ {
		r.Settling = append(r.Settling, b.load(plan{name: fmt.Sprint("settling ", round), timed: timed, done: b.calm()}))
		b.settle(*size)
		r.Healthy = append(r.Healthy, b.load(plan{name: fmt.Sprint("healthy ", round), timed: timed, done: lasts(*duration)}))
		if round == 1 {
			r.Busy = b.footprint(*size)
		}
		r.Hung = append(r.Hung, b.load(plan{name: fmt.Sprint("hung ", round), timed: timed, done: lasts(*duration),
			begin: func() { setHangs(func(nth int) hang { return hangsInPatches + hang(nth%3) }) }}))
		r.TenthHung = b.footprint(*size)
		setHangs(func(int) hang { return healthy })
	}
	b.settle(*size)
	return r
}

func (r hangResults) print() {
	row := r.printFootprints()
	row("all busy", r.Busy)
	row("a tenth hung", r.TenthHung)

	var phases []phase
	for i := range r.Healthy {
		phases = append(phases, r.Settling[i], r.Healthy[i], r.Hung[i])
	}
	printPhases(phases)

	fmt.Println("\n| round | all healthy: p50, p99 in ms | a tenth hung: p50, p99 in ms | ratio of p99 |\n|---|---|---|---|")
	var ratios, baselines []float64
	for i, before := range r.Healthy {
		after := r.Hung[i]
		ratios, baselines = append(ratios, after.P99/before.P99), append(baselines, before.P99)
		fmt.Printf("| %d | %.2f, %.2f | %.2f, %.2f | %.2f |\n", i+1, before.P50, before.P99, after.P50, after.P99, ratios[i])
	}
	fmt.Printf("\nThe worst ratio is %.2f (target: at most 1.5) and the median %.2f (target: at most 1.2), with %d objects timed in each phase.\n",
		slices.Max(ratios), quantile(ratios, 0.5), r.Healthy[0].Objects)
	if len(baselines) > 1 {
		fmt.Printf("Among themselves, the healthy phases' p99 differ by a factor of %.2f.\n", slices.Max(baselines)/slices.Min(baselines))
	}
}
