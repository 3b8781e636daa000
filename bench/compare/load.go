package main

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A load is a number of requests, at a mean rate for each second.
type load struct {
	rate, count int
	// turns is how often the scenario "steady" offers it.
	turns int
	shape shape
}

func (l load) String() string { return fmt.Sprintf("%d creates/s%s", l.rate, l.shape.title) }

// request is one that a load has sent. Its latency counts from when it was due,
// so time that it spent behind others is never lost.
type request struct {
	name          string
	due, answered time.Time
}

// offer calls send at random moments, the same for each mode, however many
// earlier calls have yet to return. Closing stop, which may be nil, ends it early.
func (t *trial) offer(l load, prefix string, stop <-chan struct{}, send func(name string) error) (requests []*request) {
	random := rand.New(rand.NewPCG(uint64(l.rate), uint64(crc32.ChecksumIEEE([]byte(prefix)))))
	var inFlight sync.WaitGroup
	defer inFlight.Wait()
	due := time.Now()
	for i := range l.count {
		due = due.Add(time.Duration(random.ExpFloat64() * float64(time.Second) / float64(l.rate)))
		sleepUntil(due)
		select {
		case <-stop:
			return requests
		default:
		}
		r := &request{name: fmt.Sprintf("%s-%d", prefix, i), due: due}
		requests = append(requests, r)
		inFlight.Go(func() {
			if err := send(r.name); err != nil && !t.Failed() {
				t.Errorf("the request for %s failed: %v", r.name, err)
			}
			r.answered = time.Now()
		})
	}
	return requests
}

// sleepUntil asks the kernel, because Go's timers are late by up to a
// millisecond, which is as much as the modes differ.
func sleepUntil(when time.Time) {
	for left := time.Until(when); left > 0; left = time.Until(when) {
		duration := syscall.NsecToTimespec(left.Nanoseconds())
		_ = syscall.Nanosleep(&duration, nil) // The loop makes up for an interruption.
	}
}

func (t *trial) create(name string) error {
	object := newConfigMap(name)
	if t.mode == prelabelled {
		object.Labels[shardLabel] = t.shards.owner(name)
	}
	_, err := t.api.CoreV1().ConfigMaps(namespace).Create(background, object, metav1.CreateOptions{})
	return err
}

const updateKey = "update"

func (t *trial) update(name string) error {
	patch := []byte(`{"data":{"` + updateKey + `":"done"}}`)
	_, err := t.api.CoreV1().ConfigMaps(namespace).Patch(background, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func namesOf(requests []*request, suffix string) []string {
	names := make([]string, len(requests))
	for i, r := range requests {
		names[i] = r.name + suffix
	}
	return names
}
