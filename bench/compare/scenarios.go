package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// A trial is one mode's turn at one scenario.
type trial struct {
	harness.T
	*cluster
	plan       plan
	mode, peer string
	// endTurn returns when the other modes have had a turn. See heat.sideBySide.
	endTurn func()

	// A scenario may set these before it launches the mode.
	addedLatency, originalSyncPeriod time.Duration

	// owner is where each object must be in the end. It is that of shards, unless a scenario runs real ones.
	owner func(name string) string

	shards  *shardSet
	sharder *harness.Process // Nil for prelabelled.
	samples []sample
}

func (t *trial) run(scope harness.T, scenario func(*trial)) {
	t.T, t.originalSyncPeriod = scope, 5*time.Minute
	t.shards = newShardSet(t)
	t.owner = t.shards.owner
	t.createRing()
	scenario(t)
	t.verify()
}

// startShards returns when they have seen the objects, which it puts in place
// first: a watch that begins in the middle of a seeding can miss some.
func (t *trial) startShards(objects ...string) {
	shards := objectNames("shard", shardCount)
	t.addPods(t, shards...)
	t.seed(t, objects, t.placement(shards))
	for _, name := range shards {
		t.shards.start(name)
	}
	t.shards.await(objects, nil)
}

// verify asks the API server, not the shards, whether each object is in place.
func (t *trial) verify() {
	harness.Eventually(t, "every object is on its shard", func() error {
		for _, kind := range []string{"ConfigMapList", "SecretList"} {
			list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
			fromCache := &client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{ResourceVersion: "0"}}
			harness.Must(t, t.Client.List(background, list, fromCache))
			for _, object := range list.Items {
				if want := t.owner(object.Name); object.Labels[shardLabel] != want || object.Labels[drainLabel] != "" {
					return fmt.Errorf("%s belongs on %s, and has the labels %v", object.Name, want, object.Labels)
				}
			}
		}
		return nil
	})
}

func (t *trial) record(scenario, name string, parts ...values) {
	all := values{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	t.samples = append(t.samples, sample{Scenario: scenario, Case: name, Mode: t.mode, Values: all})
}

// warmUp launches the mode, and has it open its connections and fill its caches.
func (t *trial) warmUp() {
	t.launch()
	t.waitForAdmission()
	requests := t.offer(load{rate: 400, count: t.plan.warmUp}, withChild.prefix+"warm", nil, t.create)
	t.shards.await(namesOf(requests, childSuffix), nil)
}

// latencies gives the time until each request was answered, and until seenAt.
func latencies(requests []*request, seenAt func(name string) time.Time) values {
	if len(requests) == 0 {
		return nil
	}
	var answered, seen []float64
	for _, r := range requests {
		answered = append(answered, milliseconds(r.answered.Sub(r.due)))
		if seenAt != nil {
			seen = append(seen, milliseconds(seenAt(r.name).Sub(r.due)))
		}
	}
	result := values{requestP50: quantile(answered, 0.5), requestP99: quantile(answered, 0.99)}
	if seenAt != nil {
		result[seenP50], result[seenP99] = quantile(seen, 0.5), quantile(seen, 0.99)
	}
	return result
}

func (t *trial) firstSeen(name string) time.Time { return t.shards.sighting(name).first }

// steady creates objects at several rates, and updates labelled ones. With
// children, an object counts as seen once its shard has seen the deepest.
func (t *trial) steady() {
	t.startSteady()
	for i, l := range t.plan.creates {
		prefix := fmt.Sprintf("object%d", i)
		t.steadyCreates("steady", l, prefix)
		// Before an overload has had a chance to leave its mark.
		if i == 0 {
			t.steadyUpdates(t.plan.updates, turnPrefix(prefix, 0))
		}
	}
	t.endTurn()
}

func turnPrefix(prefix string, turn int) string { return fmt.Sprintf("%s-%d", prefix, turn) }

// startSteady returns when the mode's start-up is over.
func (t *trial) startSteady() {
	t.startShards()
	t.warmUp()
	started := time.Now().Add(t.plan.startUp)
	t.endTurn()
	time.Sleep(time.Until(started))
}

func (t *trial) steadyCreates(scenario string, l load, prefix string) {
	prefix, suffix := l.shape.prefix+prefix, l.shape.deepest
	var all []*request
	var busy time.Duration
	t.endTurn()
	cost := t.startMeter()
	for turn := range l.turns {
		cost.leaveOut(t.endTurn)
		requests := t.offer(l, turnPrefix(prefix, turn), nil, t.create)
		busy += t.shards.await(namesOf(requests, suffix), nil).Sub(requests[0].due)
		all = append(all, requests...)
	}
	cost.leaveOut(t.endTurn)
	t.record(scenario, l.String(), cost.perObject(len(all)),
		latencies(all, func(name string) time.Time { return t.firstSeen(name + suffix) }),
		values{throughput: float64(len(all)) / busy.Seconds()})
}

func (t *trial) steadyUpdates(l load, prefix string) {
	t.endTurn()
	cost := t.startMeter()
	requests := t.offer(l, prefix, nil, t.update)
	t.shards.await(namesOf(requests, ""), func(seen sighting) bool { return seen.updated })
	t.record("updates", fmt.Sprintf("%d updates/s", l.rate), cost.perObject(l.count),
		latencies(requests, func(name string) time.Time { return t.shards.sighting(name).latest }))
}

// cold starts the sharder on unlabelled objects.
func (t *trial) cold(objects int) {
	names := objectNames("object", objects)
	t.seed(t, names, nil)
	t.startShards()
	cost, began := t.startMeter(), time.Now()
	t.launch()
	last := t.shards.await(names, nil)
	t.record("cold", objectsCase(objects), cost.perObject(objects), values{duration: last.Sub(began).Seconds()})
}

// rest starts the sharder on objects that are in place, and leaves it idle.
func (t *trial) rest(objects int) {
	t.startShards(objectNames("object", objects)...)
	cost := t.startMeter()
	t.launch()
	time.Sleep(t.plan.startUp)
	t.waitUntilQuiet()
	start := cost.perObject(objects)
	before := cpuTime(t, t.sharder)
	time.Sleep(t.plan.idleTime)
	t.record("rest", objectsCase(objects), start, values{
		idleCPU:    100 * (cpuTime(t, t.sharder) - before).Seconds() / t.plan.idleTime.Seconds(),
		peakMemory: peakMemoryMiB(t, t.sharder.Pid()),
	})
}

func objectsCase(objects int) string { return fmt.Sprintf("%d objects", objects) }

// waitUntilQuiet waits until a new sharder has looked at every object. No signal
// for that is common to all modes, but the work shows in their use of the CPU.
func (t *trial) waitUntilQuiet() {
	const window = time.Second
	harness.EventuallyWithin(t, patience, "the sharder and the control plane are quiet", func() error {
		sharder, controlPlane := cpuTime(t, t.sharder), cpuTime(t, t.APIServer, t.Etcd)
		time.Sleep(window)
		t.checkRunning()
		sharder, controlPlane = cpuTime(t, t.sharder)-sharder, cpuTime(t, t.APIServer, t.Etcd)-controlPlane
		if sharder > window/50 || controlPlane > window/5 {
			return fmt.Errorf("they used %v and %v of CPU in %v", sharder, controlPlane, window)
		}
		return nil
	})
}

// membership times changes of the set of shards, while objects are being created.
func (t *trial) membership(addedLatency time.Duration) {
	// An object that the original labels in mid-change can stay misplaced until a resync.
	t.addedLatency, t.originalSyncPeriod = addedLatency, 5*time.Second
	t.startShards(objectNames("object", t.plan.membershipObjects)...)
	t.warmUp()

	// A step is over when all the objects that existed before it are in place.
	measure := func(name, prefix string, steps ...func()) {
		var requests []*request
		var creating sync.WaitGroup
		stop := make(chan struct{})
		stopCreating := sync.OnceFunc(func() { close(stop); creating.Wait() })
		defer stopCreating()
		time.Sleep(t.plan.pause)
		cost, began := t.startMeter(), time.Now()
		creating.Go(func() {
			requests = t.offer(load{rate: t.plan.backgroundRate, count: math.MaxInt}, prefix, stop, t.create)
		})
		last, moves := began, 0
		for _, step := range steps {
			names, before := t.shards.known(), t.placement(t.shards.names())
			step()
			last = t.shards.await(names, nil)
			for _, name := range names {
				if before(name) != t.shards.owner(name) {
					moves++
				}
			}
		}
		stopCreating()
		t.shards.await(namesOf(requests, ""), nil)
		t.record("membership", name+latencySuffix(addedLatency), cost.perObject(max(moves, 1)), latencies(requests, t.firstSeen),
			values{duration: last.Sub(began).Seconds(), moveCount: float64(moves)})
		t.verify()
	}

	old, extras := t.shards.names(), objectNames("extra", t.plan.extraShards)
	t.addPods(t, append(withSuffix(old, "-new"), extras...)...)
	for _, extra := range extras {
		measure("scale-out", "joining-"+extra, func() { t.shards.start(extra) })
		measure("failover", "leaving-"+extra, func() { t.shards.release(extra) })
	}
	// As a Deployment does it: a new shard comes up, and an old one is stopped.
	var rollout []func()
	for _, name := range old[:t.plan.replacedShards] {
		rollout = append(rollout, func() {
			t.shards.start(name + "-new")
			t.shards.release(name)
		})
	}
	measure("rolling update", "during-rollout", rollout...)
}

// frozen creates objects while the sharder runs, and while it is suspended.
func (t *trial) frozen() {
	freeze := t.plan.freeze
	// What misses the original's webhook waits for a resync: 5 minutes by default.
	t.originalSyncPeriod = max(freeze/3, time.Second)
	t.startShards()
	t.warmUp()
	count := int(float64(t.plan.backgroundRate) * freeze.Seconds())
	requests := t.offer(load{rate: t.plan.backgroundRate, count: min(count, 200)}, "running", nil, t.create)
	t.shards.await(namesOf(requests, ""), nil)
	t.record("frozen", "running", latencies(requests, t.firstSeen))

	t.sharder.Freeze()
	stop, thawed := make(chan struct{}), make(chan time.Time, 1)
	time.AfterFunc(freeze, func() {
		close(stop)
		thawed <- time.Now()
		t.sharder.Thaw()
	})
	requests = t.offer(load{rate: t.plan.backgroundRate, count: math.MaxInt}, "frozen", stop, t.create)
	thaw, names := <-thawed, namesOf(requests, "")
	if t.mode == webhook {
		// It never catches up: what has missed it is labelled only by an update.
		t.record("frozen", "frozen", latencies(requests, nil))
		t.offer(load{rate: 500, count: len(names)}, "frozen", nil, t.update)
		t.shards.await(names, nil)
		return
	}
	last := t.shards.await(names, nil)
	t.record("frozen", "frozen", latencies(requests, t.firstSeen), values{catchUp: max(0, last.Sub(thaw).Seconds())})
}

// quantile is by nearest rank, but the median of an even number is the mean of two.
func quantile(numbers []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(numbers))
	if n := len(sorted); q == 0.5 && n%2 == 0 {
		return (sorted[n/2-1] + sorted[n/2]) / 2
	}
	return sorted[max(0, int(math.Ceil(q*float64(len(sorted))))-1)]
}
