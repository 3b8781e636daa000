package sharding

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var heldByA = resourcelock.LeaderElectionRecord{HolderIdentity: "a"}

// stubLock is a Lease whose writes take latency.
type stubLock struct {
	resourcelock.Interface
	record  resourcelock.LeaderElectionRecord
	latency time.Duration
}

func (*stubLock) Identity() string { return "a" }
func (*stubLock) Describe() string { return "default/a" }

func (l *stubLock) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record := l.record
	return &record, nil, nil
}

func (l *stubLock) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	l.record = record
	time.Sleep(l.latency)
	return nil
}

func heldLease(t *testing.T, lock *stubLock, duration time.Duration) *lease {
	l := newLease(lock, duration)
	expect(t, "held before it is acquired", l.held(), false)
	must(t, l.Update(t.Context(), heldByA))
	return l
}

func TestWorkEndsBeforeTheLeaseExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := heldLease(t, &stubLock{latency: 3 * time.Second}, 10*time.Second)
		sent := time.Now()
		must(t, l.Update(t.Context(), heldByA))
		expect(t, "held", l.held(), true)
		<-l.tenure.Done()
		expect(t, "time since the last renewal was sent", time.Since(sent), 9*time.Second)
		expectError(t, context.Cause(l.tenure), "lost the Lease default/a, which was not renewed for 9s")
	})
}

func TestALateRenewalDoesNotBringTheLeaseBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := heldLease(t, &stubLock{}, 10*time.Second)
		l.expiry.Stop() // After a pause of the process, the timer may come last.
		time.Sleep(time.Minute)
		must(t, l.Update(t.Context(), heldByA))
		expect(t, "held", l.held(), false)
	})
}

func TestAFenceEndsTheTenureAndIsLeftAlone(t *testing.T) {
	lock := &stubLock{}
	l := heldLease(t, lock, time.Hour)
	lock.record.HolderIdentity = "shardlease-controller"
	_, _, err := l.Get(t.Context())
	must(t, err)
	expect(t, "held", l.held(), false)
	expectError(t, l.Update(t.Context(), heldByA), `whose holder is now "shardlease-controller"`)
	must(t, l.release(t.Context()))
	expect(t, "holder", lock.record.HolderIdentity, "shardlease-controller")
}

func TestALeaseThatWasNotAcquiredIsNotReleased(t *testing.T) {
	lock := &stubLock{record: heldByA}
	must(t, newLease(lock, time.Hour).release(t.Context()))
	expect(t, "holder", lock.record.HolderIdentity, "a")
}
