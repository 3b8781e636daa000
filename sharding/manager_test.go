package sharding

import (
	"context"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

// nowhere is never connected to.
var nowhere = &rest.Config{Host: "127.0.0.1:1"}

func TestAnInvalidShardIsRefused(t *testing.T) {
	type unregistered struct{ corev1.ConfigMap }
	for complaint, spoil := range map[string]func(*Shard){
		`Ring is ""`:              func(s *Shard) { s.Ring = "" },
		`Name is "a_8f3a"`:        func(s *Shard) { s.Name = "a_8f3a" },
		"at most 63":              func(s *Shard) { s.Name = strings.Repeat("a", 64) },
		`LeaseNamespace is ""`:    func(s *Shard) { s.LeaseNamespace = "" },
		"whole number of seconds": func(s *Shard) { s.LeaseDuration = 1500 * time.Millisecond },
		"has no Resources":        func(s *Shard) { s.Resources = nil },
		"to the manager's Scheme": func(s *Shard) { s.Resources = []client.Object{&unregistered{}} },
	} {
		shard := testShard()
		spoil(&shard)
		_, err := NewManager(nowhere, shard, manager.Options{})
		expectError(t, err, complaint)
	}
}

func TestStartNamesTheMistakesOfTheSetup(t *testing.T) {
	m, err := NewFleetManager(nowhere, testShard(), manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	must(t, err)
	m.Gate(&corev1.Secret{}, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err = m.Start(ctx)
	expectError(t, err, "cannot gate *v1.Secret")
	expectError(t, err, "no reconciler of ConfigMap is gated")
	expectError(t, err, "add Acknowledger()")
}

func TestWhichNewObjectsAreLabelled(t *testing.T) {
	isController := true
	controller := metav1.OwnerReference{UID: "admitted", Controller: &isController}
	for name, test := range map[string]struct {
		object   client.Object
		owner    metav1.OwnerReference
		change   func(*Shard)
		labelled bool
	}{
		"a child":                     {object: &corev1.Secret{}, owner: controller, labelled: true},
		"no controller":               {object: &corev1.Secret{}, owner: metav1.OwnerReference{UID: "admitted"}},
		"another object's child":      {object: &corev1.Secret{}, owner: metav1.OwnerReference{UID: "other", Controller: &isController}},
		"a resource outside the ring": {object: &corev1.Service{}, owner: controller},
		"a resource listed both ways": {object: &corev1.ConfigMap{}, owner: controller, change: func(s *Shard) { s.ControlledResources = s.Resources }},
		"SkipChildLabels":             {object: &corev1.Secret{}, owner: controller, change: func(s *Shard) { s.SkipChildLabels = true }},
	} {
		t.Run(name, func(t *testing.T) {
			m, api := &Manager{shard: testShard()}, newAPI()
			if test.change != nil {
				test.change(&m.shard)
			}
			must(t, m.resolveKinds(api.Scheme()))
			c, err := m.newClient(func(*rest.Config, client.Options) (client.Client, error) { return api, nil })(nil, client.Options{})
			must(t, err)

			shared := map[string]string{"team": "web"}
			test.object.SetName("child")
			test.object.SetLabels(shared)
			test.object.SetOwnerReferences([]metav1.OwnerReference{test.owner})
			must(t, c.Create(withOwner(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{UID: "admitted"}}), test.object))
			expect(t, "labelled", m.shard.owns(test.object), test.labelled)
			expect(t, "its other label", test.object.GetLabels()["team"], "web")
			expect(t, "the caller's map", shared, "map[team:web]")
		})
	}
}
