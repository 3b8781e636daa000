package core

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"sharder/test/e2e/harness"
)

const configHeader = "apiVersion: config.sharding.timebertt.dev/v1alpha1\nkind: SharderConfig\n"

func TestHighAvailability(t *testing.T) {
	t.Parallel()
	cp := harness.StartControlPlane(t, harness.Options{})
	ring := cp.NewRing(t, "")
	// This shard's Lease outlasts the test, however the sharders are frozen.
	cp.Create(t, ring.Lease("a", time.Hour))
	election := &resourcelock.LeaseLock{
		Client:     cp.Clientset.CoordinationV1(),
		LeaseMeta:  metav1.ObjectMeta{Namespace: harness.SharderNamespace, Name: "sharder"},
		LockConfig: resourcelock.ResourceLockConfig{Identity: "client-go"},
	}

	t.Run("a standby takes over", func(t *testing.T) {
		ring := ring.In(t)
		standby := func() *harness.Sharder {
			sharder := cp.StartSharder(t, "--leader-elect=true")
			waitForMetric(t, sharder, 0, "leader")
			return sharder
		}
		// The times are logged and not judged: this machine may be busy.
		takesOver := func(after string, sharder *harness.Sharder, since time.Time) {
			history := ring.History("ConfigMap")
			ring.CreateObjects("after-"+after, 1)
			ring.WaitUntilSettled("a")
			if writes := history.Writes(); len(writes) > 0 {
				t.Logf("the standby was assigning %.1f s after the leader's %s", writes[0].At.Sub(since).Seconds(), after)
			}
			waitForMetric(t, sharder, 1, "leader")
		}
		first := cp.StartSharder(t, "--leader-elect=true")
		waitForMetric(t, first, 1, "leader")

		second, began := standby(), time.Now()
		first.Stop()
		takesOver("sigterm", second, began)

		third, began := standby(), time.Now()
		second.Kill()
		takesOver("sigkill", third, began)

		fourth, began := standby(), time.Now()
		third.Freeze()
		takesOver("freeze", fourth, began)

		// With the new leader frozen in turn, only the old one could write.
		fourth.Freeze()
		history := ring.History("ConfigMap")
		ring.CreateObjects("while-frozen", 10)
		third.Thaw()
		noWrites(t, history)
		waitForMetric(t, third, 0, "leader")
		third.WaitUntilReady()
		third.Stop()
		fourth.Thaw()
		ring.WaitUntilSettled("a")

		// A clean stop hands the Lease over, so that nobody waits for it to expire.
		fourth.Stop()
		record, _, err := election.Get(context.Background())
		harness.Must(t, err)
		harness.Must(t, harness.Equal(record.HolderIdentity, ""))
	})

	t.Run("the election is client-go's", func(t *testing.T) {
		ring := ring.In(t)
		leads, resign := campaign(t, election)
		harness.Eventually(t, "client-go leads", func() error { return harness.Equal(leads.Load(), true) })
		config := harness.WriteFile(t, "config.yaml", []byte(configHeader+"leaderElection: {leaseDuration: 6s, renewDeadline: 5s, retryPeriod: 1s}"))
		sharder := cp.StartSharder(t, "--leader-elect=true", "--config="+config)
		object := ring.CreateObjects("while-client-go-leads", 1)[0]
		harness.Consistently(t, 8*time.Second, "the sharder stands by", func() error { return harness.Equal(ring.ShardOf(object), "") })

		resign()
		ring.WaitUntilOn("a", object)
		leads, _ = campaign(t, election)
		harness.Consistently(t, 8*time.Second, "client-go stands by", func() error { return harness.Equal(leads.Load(), false) })
		sharder.Stop()
		harness.Eventually(t, "client-go leads again", func() error { return harness.Equal(leads.Load(), true) })
	})

	t.Run("metrics are served to those who may read them", func(t *testing.T) { testSecureMetrics(t, cp) })
}

// campaign runs client-go's leader election until resign is called.
func campaign(t *testing.T, lock *resourcelock.LeaseLock) (leads *atomic.Bool, resign func()) {
	t.Helper()
	leads = &atomic.Bool{}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: 6 * time.Second, RenewDeadline: 5 * time.Second, RetryPeriod: 500 * time.Millisecond, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { leads.Store(true) }, OnStoppedLeading: func() {}},
	})
	harness.Must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		elector.Run(ctx)
	}()
	resign = func() { cancel(); <-done }
	t.Cleanup(resign)
	return leads, resign
}

func testSecureMetrics(t *testing.T, cp *harness.ControlPlane) {
	cp.Kubectl(t, "create", "clusterrole", "metrics", "--verb=get", "--non-resource-url=/metrics")
	cp.Kubectl(t, "create", "clusterrolebinding", "metrics", "--clusterrole=metrics", "--serviceaccount=default:prometheus")
	prometheus, stranger := cp.Token(t, "default", "prometheus"), cp.Token(t, "default", "stranger")
	sharder := cp.StartSharder(t, "--metrics-secure=true")

	for _, scrape := range []struct {
		who, token string
		want       int
	}{
		{"prometheus", prometheus, http.StatusOK},
		{"nobody", "", http.StatusUnauthorized},
		{"an invalid token", "not-a-token", http.StatusUnauthorized},
		{"an account without the permission", stranger, http.StatusForbidden},
	} {
		harness.Eventually(t, fmt.Sprint(scrape.who, " gets ", scrape.want), func() error {
			code, body, err := harness.Get("https://"+sharder.MetricsAddress+"/metrics", scrape.token)
			harness.Must(t, err)
			if served := harness.Contains(body, "controller_sharding_") == nil; served != (code == http.StatusOK) || served && scrape.want != code {
				t.Fatalf("%s got %d with this body: %s", scrape.who, code, body)
			}
			return harness.Equal(code, scrape.want)
		})
	}
	if code, _, _ := harness.Get("http://"+sharder.MetricsAddress+"/metrics", prometheus); code == http.StatusOK {
		t.Error("metrics are served over plain HTTP too")
	}
	if harness.Contains(sharder.Log(), prometheus) == nil || harness.Contains(sharder.Log(), stranger) == nil {
		t.Error("a scraper's token is in the log")
	}
}
