package sharding

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
)

// lease is the lock of client-go's leader election, and knows at each moment
// whether the shard may work. The election does not: after a pause of the
// process, it goes on leading for a whole RenewDeadline.
type lease struct {
	resourcelock.Interface
	// term is how long the shard may work after it has sent a renewal.
	term time.Duration
	// acquired is closed before the election starts any controller.
	acquired chan struct{}
	// tenure ends for good when the shard must stop working.
	tenure context.Context
	end    context.CancelCauseFunc

	mu       sync.Mutex
	deadline time.Time
	expiry   *time.Timer
}

func newLock(config *rest.Config, shard Shard) (resourcelock.Interface, error) {
	// One hung request must not use up the whole term.
	config = rest.CopyConfig(config)
	config.Timeout = max(shard.LeaseDuration/3, time.Second)
	leases, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &resourcelock.LeaseLock{
		Client:     leases,
		LeaseMeta:  metav1.ObjectMeta{Namespace: shard.LeaseNamespace, Name: shard.Name},
		LockConfig: resourcelock.ResourceLockConfig{Identity: shard.Name},
		Labels:     map[string]string{ringLabel: shard.Ring},
	}, nil
}

func newLease(lock resourcelock.Interface, duration time.Duration) *lease {
	l := &lease{Interface: lock, term: duration * 9 / 10, acquired: make(chan struct{})}
	l.tenure, l.end = context.WithCancelCause(context.Background())
	return l
}

func (l *lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && l.wasAcquired() && record.HolderIdentity != l.Identity() {
		l.end(fmt.Errorf("lost the Lease %s, whose holder is now %q; exit, and start again", l.Describe(), record.HolderIdentity))
	}
	return record, raw, err
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(func() error { return l.Interface.Create(ctx, record) })
}

func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(func() error { return l.Interface.Update(ctx, record) })
}

func (l *lease) renew(write func() error) error {
	if l.tenure.Err() != nil {
		return context.Cause(l.tenure)
	}
	sent := time.Now()
	if err := write(); err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case !l.wasAcquired():
		l.deadline = sent.Add(l.term)
		l.expiry = time.AfterFunc(time.Until(l.deadline), func() {
			l.end(fmt.Errorf("lost the Lease %s, which was not renewed for %v; exit, and check the connection to the API server and the permission to update Leases", l.Describe(), l.term))
		})
		close(l.acquired)
	case time.Now().Before(l.deadline): // After a gap, the objects may have moved.
		l.deadline = sent.Add(l.term)
		l.expiry.Reset(time.Until(l.deadline))
	}
	return nil
}

func (l *lease) wasAcquired() bool {
	select {
	case <-l.acquired:
		return true
	default:
		return false
	}
}

// held reads the clock, because after a pause a worker may run before the timer.
func (l *lease) held() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tenure.Err() == nil && time.Now().Before(l.deadline)
}

// release empties the holder, so that the shard's objects move at once. The
// election must have stopped.
func (l *lease) release(ctx context.Context) error {
	if !l.wasAcquired() {
		return nil
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, _, err := l.Interface.Get(ctx)
		if err != nil || record.HolderIdentity != l.Identity() {
			return err // Another holder is the sharder, whose fence must stay.
		}
		record.HolderIdentity, record.LeaseDurationSeconds, record.RenewTime = "", 1, metav1.Now()
		return l.Interface.Update(ctx, *record)
	})
}
