// Fleet measures one sharder with many workload clusters: its threads, its memory
// for each cluster, and what clusters that hang cost the others. With -tokens it
// measures a fleet whose tokens come from a plugin, and keep expiring.
//
// The control cluster is a real API server. The workload clusters are a stand-in
// with real TLS, so the times are the sharder's share alone.
//
//	hack/build.sh && . hack/env.sh && go run ./bench/fleet
package main

import (
	"crypto/tls"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"sharder/test/e2e/harness"
)

var (
	size = flag.Int("clusters", 1000, "how many clusters to engage, 30 or more")
	rate = flag.Int("rate", 300, "new objects a second, in turn over all clusters")
	// In a minute each watch is renewed, and each time-out of a hung cluster has passed.
	duration      = flag.Duration("duration", time.Minute, "length of each timed phase")
	rounds        = flag.Int("rounds", 3, "pairs of phases, one healthy and one with a tenth hung; with -tokens, phases")
	tokens        = flag.Bool("tokens", false, "provide the clusters by Secrets, with tokens from a plugin that last for one phase")
	pluginTime    = flag.Duration("plugin-time", 50*time.Millisecond, "with -tokens, how long the plugin waits for its token service")
	handshakeTime = flag.Duration("handshake-time", 0, "how long each cluster waits before it answers a TLS handshake, as a distant one does")
	// At its default of 5 minutes, the sweep of the whole fleet would fall into one phase of a pair.
	syncPeriod = flag.Duration("sync-period", 24*time.Hour, "the sharder's syncPeriod; give 5m to include its periodic sweep")
	jsonPath   = flag.String("json", "", "also write the results to this `file`")
	tracePath  = flag.String("trace", "", "write a line of CSV for each timed object to this `file`")
)

// few is the size of the fleet that growth is measured from.
const few = 10

type bench struct {
	harness.T
	*standIn
	cp      *harness.ControlPlane
	ring    *harness.Ring
	sharder *harness.Sharder
	meter   *meter
	trace   io.Writer
}

var shards = []string{"a", "b", "c"}

func main() {
	flag.Parse()
	if *size < 30 || *rate < 1 || *rounds < 1 || duration.Seconds()*float64(*rate) < 2 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "fleet: needs 30 clusters or more, a round, and a rate and duration that make a few objects; see -help")
		os.Exit(2)
	}
	if *tokens && *duration < shortestToken {
		fmt.Fprintf(os.Stderr, "fleet: -tokens needs a duration of %v or more\n", shortestToken)
		os.Exit(2)
	}
	os.Exit(harness.Run("fleet", func(t harness.T) {
		var results interface{ print() }
		if b := newBench(t); *tokens {
			results = b.measureTokens()
		} else {
			results = b.measureHangs()
		}
		results.print()
		if *jsonPath != "" {
			text, err := json.MarshalIndent(results, "", "  ")
			harness.Must(t, err)
			harness.Must(t, os.WriteFile(*jsonPath, append(text, '\n'), 0o644))
		}
	}))
}

func newBench(t harness.T) *bench {
	b := &bench{T: t, trace: io.Discard}
	if *tracePath != "" {
		file, err := os.Create(*tracePath)
		harness.Must(t, err)
		t.Cleanup(func() { harness.Must(t, file.Close()) })
		b.trace = file
		fmt.Fprintln(file, traceHeader)
	}
	progress("starting a control plane and %d stand-in clusters", *size)
	b.cp = harness.StartControlPlane(t, harness.Options{})
	b.ring = b.cp.NewRing(t, `resources: [{group: "", resource: configmaps}]`)
	for _, name := range shards {
		b.ring.ManualShard(name)
	}
	placement := harness.NewTokenRing(shards...)
	b.standIn = startStandIn(t, *size, shardLabels{b.ring.Namespace, b.ring.ShardLabel(),
		func(cluster, name string) string { return placement.Owner(cluster + "/" + b.ring.Key(name)) }})
	return b
}

// growth is what it cost to get from a few clusters to all.
type growth struct {
	// The sharder's OpenSSL configuration chooses it, and it sets the cost of a handshake.
	KeyExchange   string    `json:"keyExchange"`
	EngageSeconds float64   `json:"engageSeconds"`
	Few           footprint `json:"few"`
	Engaged       footprint `json:"engaged"`
}

// engage starts the sharder on a few clusters, and then gives it all.
// provide makes the first n known to it.
func (b *bench) engage(provide func(n int), flags ...string) (g growth) {
	provide(few)
	config := harness.WriteFile(b, "config.yaml", fmt.Appendf(nil, `
apiVersion: config.sharding.timebertt.dev/v1alpha1
kind: SharderConfig
controller: {sharder: {syncPeriod: %v}}`, *syncPeriod))
	b.sharder = b.cp.StartSharder(b, append(flags, "--config="+config)...)
	b.meter = newMeter(b, b.sharder.Pid())
	b.ring.WaitForShards(len(shards))
	b.settle(few)
	g.Few = b.footprint(few)

	progress("growing the fleet; the sharder is process %d", b.sharder.Pid())
	start := time.Now()
	provide(*size)
	b.settle(*size)
	g.EngageSeconds = time.Since(start).Seconds()
	g.Engaged = b.footprint(*size)
	g.KeyExchange = tls.CurveID(b.keyExchange.Load()).String()
	progress("engaged after %.1f s: %+v, from %+v", g.EngageSeconds, g.Engaged, g.Few)
	return g
}

func (b *bench) settle(n int) {
	harness.Eventually(b, "each cluster is watched and all is labelled", func() error {
		for _, c := range b.clusters[:n] {
			if err := c.settled(); err != nil {
				return err
			}
		}
		return nil
	})
}

type footprint struct {
	Clusters    int   `json:"clusters"`
	Threads     int   `json:"threads"`
	MemoryKiB   int   `json:"memoryKiB"`
	Connections int64 `json:"connections"`
}

func (b *bench) footprint(clusters int) footprint {
	return footprint{clusters, b.meter.status("Threads"), b.meter.status("VmRSS"), b.connections.Load()}
}

// printFootprints begins a table, and returns a function that adds a row to it.
func (g growth) printFootprints() func(state string, f footprint) {
	fmt.Printf("%d clusters were engaged %.1f s after they began to be added. The TLS key exchange is %s.\n\n", g.Engaged.Clusters, g.EngageSeconds, g.KeyExchange)
	fmt.Println("| fleet | threads | connections | memory, MiB | KiB for each added cluster (target: under 400) |\n|---|---|---|---|---|")
	fmt.Printf("| %d clusters | %d | %d | %.1f | |\n", few, g.Few.Threads, g.Few.Connections, float64(g.Few.MemoryKiB)/1024)
	row := func(state string, f footprint) {
		fmt.Printf("| %d, %s | %d | %d | %.1f | %d |\n", f.Clusters, state, f.Threads, f.Connections,
			float64(f.MemoryKiB)/1024, (f.MemoryKiB-g.Few.MemoryKiB)/(f.Clusters-few))
	}
	row("just engaged", g.Engaged)
	return row
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
