// Fleet measures one sharder with many workload clusters: its threads, its memory
// for each cluster, and what clusters that hang cost the others.
//
// The control cluster is a real API server. The workload clusters are a stand-in
// with real TLS, so the times are the sharder's share alone.
//
//	hack/build.sh && . hack/env.sh && go run ./bench/fleet
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"sharder/test/e2e/harness"
)

var (
	size     = flag.Int("clusters", 1000, "how many clusters to engage, 30 or more")
	rate     = flag.Int("rate", 300, "new objects a second, in turn over all clusters")
	duration = flag.Duration("duration", 15*time.Second, "length of each timed phase")
	rounds   = flag.Int("rounds", 3, "pairs of phases, one healthy and one with a tenth hung")
	jsonPath = flag.String("json", "", "also write the results to this `file`")
)

// few is the size of the fleet that growth is measured from.
const few = 10

type footprint struct {
	Clusters    int   `json:"clusters"`
	Threads     int   `json:"threads"`
	MemoryKiB   int   `json:"memoryKiB"`
	Connections int64 `json:"connections"`
}

type latency struct {
	Objects int     `json:"objects"`
	P50     float64 `json:"p50Ms"`
	P99     float64 `json:"p99Ms"`
}

type results struct {
	EngageSeconds float64   `json:"engageSeconds"`
	Few           footprint `json:"few"`
	Engaged       footprint `json:"engaged"`
	Busy          footprint `json:"busy"`
	TenthHung     footprint `json:"tenthHung"`
	Healthy       []latency `json:"healthy"`
	Hung          []latency `json:"hung"`
}

type bench struct {
	harness.T
	*standIn
	sharder *harness.Sharder
}

func main() {
	flag.Parse()
	if *size < 30 || *rate < 1 || *rounds < 1 || duration.Seconds()*float64(*rate) < 2 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "fleet: needs 30 clusters or more, a round, and a rate and duration that make a few objects; see -help")
		os.Exit(2)
	}
	os.Exit(harness.Run("fleet", func(t harness.T) {
		r := measure(t)
		r.print()
		if *jsonPath != "" {
			text, err := json.MarshalIndent(r, "", "  ")
			harness.Must(t, err)
			harness.Must(t, os.WriteFile(*jsonPath, append(text, '\n'), 0o644))
		}
	}))
}

func measure(t harness.T) (r results) {
	progress("starting a control plane and %d stand-in clusters", *size)
	cp := harness.StartControlPlane(t, harness.Options{})
	ring := cp.NewRing(t, `resources: [{group: "", resource: configmaps}]`)
	shards := []string{"a", "b", "c"}
	for _, name := range shards {
		ring.ManualShard(name)
	}
	placement := harness.NewTokenRing(shards...)
	b := bench{T: t, standIn: startStandIn(t, *size, shardLabels{ring.Namespace, ring.ShardLabel(),
		func(cluster, name string) string { return placement.Owner(cluster + "/" + ring.Key(name)) }})}
	file := harness.WriteKubeconfig(t, b.kubeconfig(few))
	b.sharder = cp.StartSharder(t, "--workload-kubeconfig="+file)
	ring.WaitForShards(len(shards))
	b.settle(few)
	r.Few = b.footprint(few)

	progress("growing the fleet")
	start := time.Now()
	harness.Must(t, clientcmd.WriteToFile(*b.kubeconfig(*size), file))
	b.settle(*size)
	r.EngageSeconds = time.Since(start).Seconds()
	r.Engaged = b.footprint(*size)
	progress("engaged after %.1f s: %+v, from %+v", r.EngageSeconds, r.Engaged, r.Few)

	for round := range *rounds {
		progress("round %d of %d", round+1, *rounds)
		b.load(*size) // Opens the connections for patches, in the clusters that hung too.
		objects := int(duration.Seconds() * float64(*rate))
		r.Healthy = append(r.Healthy, b.load(objects))
		if round == 0 {
			r.Busy = b.footprint(*size)
		}
		for i := 0; i < *size; i += 10 {
			b.clusters[i].setHang(hangsInPatches + hang(i/10%3))
		}
		r.Hung = append(r.Hung, b.load(objects))
		r.TenthHung = b.footprint(*size)
		for i := 0; i < *size; i += 10 {
			b.clusters[i].setHang(healthy)
		}
		b.settle(*size)
	}
	return r
}

func (b bench) settle(n int) {
	harness.Eventually(b, "each cluster is watched and all is labelled", func() error {
		for _, c := range b.clusters[:n] {
			if err := c.settled(); err != nil {
				return err
			}
		}
		return nil
	})
}

// load creates objects on a fixed schedule, whatever the sharder does. It times
// those outside the tenth that may hang, from creation until their patch arrives.
func (b bench) load(objects int) latency {
	var mu sync.Mutex
	var times []float64
	timed := 0
	start := time.Now()
	for i := range objects {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / time.Duration(*rate))))
		c := b.clusters[i%*size]
		if i%*size%10 == 0 {
			c.create(func(time.Duration) {})
			continue
		}
		timed++
		c.create(func(after time.Duration) {
			mu.Lock()
			defer mu.Unlock()
			times = append(times, after.Seconds()*1000)
		})
	}
	harness.Eventually(b, "the healthy clusters' objects are labelled", func() error {
		mu.Lock()
		defer mu.Unlock()
		return harness.Equal(len(times), timed)
	})
	return latency{timed, quantile(times, 0.5), quantile(times, 0.99)}
}

func (b bench) footprint(clusters int) footprint {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", b.sharder.Pid()))
	harness.Must(b, err)
	field := func(name string) int {
		number, err := strconv.Atoi(string(regexp.MustCompile(name + `:\s*(\d+)`).FindSubmatch(status)[1]))
		harness.Must(b, err)
		return number
	}
	return footprint{clusters, field("Threads"), field("VmRSS"), b.connections.Load()}
}

func (r results) print() {
	fmt.Printf("%d clusters were engaged %.1f s after the kubeconfig changed.\n\n", r.Engaged.Clusters, r.EngageSeconds)
	fmt.Println("| fleet | threads | connections | memory, MiB | KiB for each added cluster (target: under 400) |\n|---|---|---|---|---|")
	fmt.Printf("| %d clusters | %d | %d | %.1f | |\n", few, r.Few.Threads, r.Few.Connections, float64(r.Few.MemoryKiB)/1024)
	row := func(state string, f footprint) {
		fmt.Printf("| %d, %s | %d | %d | %.1f | %d |\n", f.Clusters, state, f.Threads, f.Connections,
			float64(f.MemoryKiB)/1024, (f.MemoryKiB-r.Few.MemoryKiB)/(f.Clusters-few))
	}
	row("just engaged", r.Engaged)
	row("all busy", r.Busy)
	row("a tenth hung", r.TenthHung)

	fmt.Println("\n| round | all healthy: p50, p99 in ms | a tenth hung: p50, p99 in ms | ratio of p99 |\n|---|---|---|---|")
	var ratios []float64
	for i, before := range r.Healthy {
		after := r.Hung[i]
		ratios = append(ratios, after.P99/before.P99)
		fmt.Printf("| %d | %.2f, %.2f | %.2f, %.2f | %.2f |\n", i+1, before.P50, before.P99, after.P50, after.P99, ratios[i])
	}
	fmt.Printf("\nThe median ratio is %.2f (target: at most 1.2), with %d objects timed in each phase.\n", quantile(ratios, 0.5), r.Healthy[0].Objects)
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
