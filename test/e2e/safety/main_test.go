// Package safety stages, on a real control plane, the moments for which the
// rules of docs/safety.md exist, and the faults that could keep a dead shard's
// objects from leaving.
package safety

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var ctx = context.Background()

const fenceHolder = "shardlease-controller"

// ringWithObjectOnB has the shards "a" and "b", and an object that is pinned to "b".
func ringWithObjectOnB(t *testing.T, cp *harness.ControlPlane) (*harness.Ring, *harness.ManualShard, *corev1.ConfigMap) {
	t.Helper()
	ring := cp.NewRing(t, "")
	ring.ManualShard("a")
	b := ring.ManualShard("b")
	ring.WaitForShards(2)
	object := ring.ConfigMap("cart")
	object.Labels = map[string]string{ring.PinLabel(): "b"}
	cp.Create(t, object)
	ring.WaitUntilOn("b", object)
	return ring, b, object
}

func currentLease(cp *harness.ControlPlane, like *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	var lease coordinationv1.Lease
	return &lease, cp.Client.Get(ctx, client.ObjectKeyFromObject(like), &lease)
}

// holds is a check of who holds a Lease.
func holds(cp *harness.ControlPlane, holder string, like *coordinationv1.Lease) func() error {
	return func() error {
		lease, err := currentLease(cp, like)
		if err != nil {
			return err
		}
		return harness.Equal(ptr.Deref(lease.Spec.HolderIdentity, ""), holder)
	}
}

// admitWith has the API server call hook, for at most that many seconds, on each
// update of a ConfigMap in the ring's namespace. The update goes on in any case.
func admitWith(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring, seconds int32, hook func(context.Context)) {
	t.Helper()
	called := make(chan bool, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil {
			return
		}
		if !ptr.Deref(review.Request.DryRun, false) {
			hook(r.Context())
		}
		select {
		case called <- true:
		default:
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		_ = json.NewEncoder(w).Encode(review) // The API server may have given up.
	}))
	pair := cp.CA.ServerCert(t)
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	harness.Must(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)

	configuration := &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: ring.Name},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name:         "hook.example.com",
			ClientConfig: registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: cp.CA.PEM},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: ring.Namespace}},
			FailurePolicy:           ptr.To(registrationv1.Ignore),
			SideEffects:             ptr.To(registrationv1.SideEffectClassNone),
			TimeoutSeconds:          &seconds,
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
	cp.Create(t, configuration)
	harness.Eventually(t, "the webhook is in force", func() error {
		objects := ring.Objects()
		var object corev1.ConfigMap
		if err := cp.Client.Get(ctx, client.ObjectKeyFromObject(&objects[0]), &object); err != nil {
			return err
		}
		if err := cp.Client.Update(ctx, &object, client.DryRunAll); err != nil || len(called) == 0 {
			return fmt.Errorf("it was not called; the dry run gave %v", err)
		}
		return nil
	})
}
