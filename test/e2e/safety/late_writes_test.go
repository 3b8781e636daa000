package safety

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sharder/test/e2e/harness"
)

func TestLateWrites(t *testing.T) {
	t.Parallel()
	// As in a fleet, the objects are in one etcd and the Leases in another.
	objects := harness.StartEtcdCluster(t)
	cp := harness.StartControlPlane(t, harness.Options{
		APIServerFlags: []string{"--etcd-servers-overrides=/configmaps#" + objects.LeaderURL}})

	t.Run("a slow handshake", func(t *testing.T) { testSlowHandshake(t, cp) })
	t.Run("etcd loses quorum", func(t *testing.T) { testLostQuorum(t, cp, objects) })
}

func testLostQuorum(t *testing.T, cp *harness.ControlPlane, etcd *harness.EtcdCluster) {
	cp.StartSharder(t)
	ring, b, object := ringWithObjectOnB(t, cp)
	thaw := sync.OnceFunc(func() {
		for _, follower := range etcd.Followers {
			follower.Thaw()
		}
	})
	t.Cleanup(thaw)
	freeze := sync.OnceFunc(func() {
		for _, follower := range etcd.Followers {
			follower.Freeze()
		}
	})
	admitWith(t, cp, ring, 10, func(context.Context) { freeze() })

	b.Release()
	harness.Eventually(t, "b is fenced", holds(cp, fenceHolder, b.Lease()))
	first, err := currentLease(cp, b.Lease())
	harness.Must(t, err)
	// The fence outlasts its first duration, with no gap in which the shard could have started.
	harness.Consistently(t, 25*time.Second, "b stays fenced", func() error {
		lease, err := currentLease(cp, b.Lease())
		return errors.Join(err, holds(cp, fenceHolder, b.Lease())(),
			harness.Equal(lease.Spec.AcquireTime.Equal(first.Spec.AcquireTime), true))
	})
	ring.WaitForEvent("MoveInDoubt", `shard "b" is kept fenced`, object.Name)

	thaw()
	ring.WaitUntilOn("a", object)
	harness.Eventually(t, "b may start again", holds(cp, "", b.Lease()))
}

func testSlowHandshake(t *testing.T, cp *harness.ControlPlane) {
	gateway := cp.StartGateway(t)
	address, prefix, _ := strings.Cut(strings.TrimPrefix(gateway.URL, "https://"), "/")
	door := startDoor(t, address)
	proxy := harness.StartProxy(t, door.address)
	cp.StartSharder(t, "--kubeconfig="+harness.WriteKubeconfig(t, cp.KubeconfigVia("c", proxy.Address+"/"+prefix)))
	ring, b, object := ringWithObjectOnB(t, cp)

	var moves atomic.Int32
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method != http.MethodPatch || !strings.HasSuffix(r.URL.Path, "/configmaps/"+object.Name) {
			server.ServeHTTP(w, r)
			return
		}
		arrived := time.Now()
		fence, err := currentLease(cp, b.Lease())
		timeout, parseErr := time.ParseDuration(r.URL.Query().Get("timeout"))
		if err = errors.Join(err, parseErr); err != nil {
			t.Error(err)
			return
		}
		taken := fence.Spec.RenewTime.Time
		// The shard's cache gets 5 s, of which one is left for the way here.
		left := taken.Add(time.Duration(*fence.Spec.LeaseDurationSeconds) * time.Second).Sub(arrived)
		if left < timeout+4*time.Second {
			t.Errorf("a move with a time-out of %v arrived %v before its fence ends", timeout, left)
		}
		if moves.Add(1) > 1 {
			server.ServeHTTP(w, r)
			return
		}
		// The retry begins within the window of 5 s, and has its connection only after it.
		time.Sleep(time.Until(taken.Add(2500 * time.Millisecond)))
		door.shutUntil(taken.Add(7 * time.Second))
		proxy.Cut()
	})
	b.Release()
	ring.WaitUntilOn("a", object)
	harness.Must(t, harness.Equal(moves.Load() > 1, true))
}

// door forwards TCP, and can make new connections wait for their handshake.
type door struct {
	address string
	opensAt atomic.Int64
}

func (d *door) shutUntil(when time.Time) { d.opensAt.Store(when.UnixNano()) }

func startDoor(t *testing.T, target string) *door {
	listener, err := net.Listen("tcp", harness.FreeAddress(t))
	harness.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	d := &door{address: listener.Addr().String()}
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // Either end may go at any time.
		_ = to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				time.Sleep(time.Until(time.Unix(0, d.opensAt.Load())))
				server, err := net.Dial("tcp", target)
				if err != nil {
					_ = client.Close()
					return
				}
				go forward(server, client)
				forward(client, server)
			}()
		}
	}()
	return d
}
