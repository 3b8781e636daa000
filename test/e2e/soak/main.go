// Command soak keeps a real sharder under churn and faults, and fails unless its
// memory, threads and descriptors end as they began.
//
//	go run ./test/e2e/soak --duration=20m
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

const (
	objectsPerRound = 20
	shortestRound   = 20 * time.Second
)

func main() {
	duration := flag.Duration("duration", 20*time.Minute, "how long to run")
	flag.Parse()
	os.Exit(harness.Run("soak", func(t harness.T) { soak(t, *duration) }))
}

func soak(t harness.T, duration time.Duration) {
	cp := harness.StartControlPlane(t, harness.Options{})
	network := harness.StartProxy(t, cp.Address)
	kubeconfig := harness.WriteKubeconfig(t, cp.KubeconfigVia("proxied", network.Address))
	sharder := cp.StartSharder(t, "--leader-elect=true", "--kubeconfig="+kubeconfig)
	ring := cp.NewRing(t, "")
	startShard := func(name string) *harness.Shard { return ring.StartShard(name, "--resync=10s", "--lease-duration=15s") }
	steady := ring.StartShard("steady", "--resync=10s", "--lease-duration=120s")
	ring.CreateObjects("resident", 50)
	ring.WaitUntilSettled(steady.Name)

	var samples []usage
	t.Logf("%8s %9s %8s %12s", "time", "memory", "threads", "descriptors")
	for round, began := 0, time.Now(); time.Since(began) < duration; round++ {
		pause := time.After(shortestRound)
		// Every name is new, so that whatever is remembered by name adds up.
		visitor := startShard(fmt.Sprint("visitor-", round))
		objects := ring.CreateObjects(fmt.Sprint("passing-", round), objectsPerRound)
		ring.WaitUntilSettled(steady.Name, visitor.Name)
		passingRing(t, cp)

		if round%3 == 0 {
			network.Cut()
		}
		if round%4 == 0 {
			visitor.Kill()
		} else {
			visitor.Stop()
		}
		ring.WaitUntilSettled(steady.Name)
		for _, object := range objects {
			cp.Delete(t, object)
			harness.Must(t, client.IgnoreNotFound(cp.Client.Delete(context.Background(), &corev1.Secret{ObjectMeta: object.ObjectMeta})))
		}

		<-pause
		sharder.Metrics(t)
		now := measure(t, sharder.Pid())
		samples = append(samples, now)
		t.Logf("%8v %5d KiB %8d %12d", time.Since(began).Round(time.Second), now.memory, now.threads, now.descriptors)
	}

	t.Logf("%d reconciliations, none overlapping; %.0f patches", ring.CheckNoOverlap(), sharder.Metrics(t).Sum("requests_total", "verb=patch"))
	expectFlat(t, "KiB of memory", samples, func(u usage) int { return u.memory }, 0.05)
	expectFlat(t, "threads", samples, func(u usage) int { return u.threads }, 0)
	expectFlat(t, "descriptors", samples, func(u usage) int { return u.descriptors }, 0.25)
	sharder.Stop()
}

// passingRing creates a ring, waits until it works and deletes it.
func passingRing(t harness.T, cp *harness.ControlPlane) {
	ring := cp.NewRing(t, "")
	shard := ring.ManualShard("a")
	object := ring.CreateObjects("object", 1)[0]
	ring.WaitUntilSettled("a")
	shard.Crash()
	for _, gone := range []client.Object{ring.Object(), shard.Lease(), object} {
		cp.Delete(t, gone)
	}
}

type usage struct{ memory, threads, descriptors int }

func measure(t harness.T, pid int) (u usage) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	harness.Must(t, err)
	for field, value := range map[string]*int{"VmRSS:": &u.memory, "Threads:": &u.threads} {
		_, rest, _ := strings.Cut(string(status), field)
		_, err = fmt.Sscan(rest, value)
		harness.Must(t, err)
	}
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	harness.Must(t, err)
	u.descriptors = len(descriptors)
	return u
}

// expectFlat compares the medians of the run's second and last quarters. In the
// first, pools and the allocator are still growing to their working size.
func expectFlat(t harness.T, what string, samples []usage, of func(usage) int, tolerance float64) {
	quarter := len(samples) / 4
	if quarter == 0 {
		t.Fatalf("%d rounds are too few to judge; run for longer", len(samples))
	}
	median := func(part []usage) int {
		return of(slices.SortedFunc(slices.Values(part), func(a, b usage) int { return of(a) - of(b) })[len(part)/2])
	}
	early, late := median(samples[quarter:2*quarter]), median(samples[len(samples)-quarter:])
	t.Logf("%s: %d, then %d", what, early, late)
	if float64(late) > float64(early)*(1+tolerance) {
		t.Errorf("%s grew by more than %.0f%%", what, 100*tolerance)
	}
}
