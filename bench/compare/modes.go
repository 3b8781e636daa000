package main

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"

	"sharder/test/e2e/harness"
)

const (
	prelabelled = "prelabelled"
	webhook     = "webhook"
	original    = "original"
	watch       = "watch"
	policy      = "policy"
)

var (
	allModes = []string{prelabelled, webhook, original, watch, policy}
	// sharderModes follow Leases and label the objects that exist already.
	sharderModes = []string{original, watch, policy}
)

// placement maps the name of an object to its shard, as the mode should.
func (t *trial) placement(shards []string) func(name string) string {
	owner := harness.NewTokenRing(shards...).Owner
	if t.mode == policy {
		owner = harness.NewRendezvous(shards...).Owner
	}
	return func(name string) string { return owner(harness.Key("", "ConfigMap", namespace, rootOf(name))) }
}

func (t *trial) createRing() {
	switch t.mode {
	case original, watch:
		t.PrepareRing(t, ringName).Create("")
	case policy:
		t.PrepareRing(t, ringName).Create("{algorithm: Rendezvous, admissionPolicy: true}")
	}
}

// launch starts the mode's program, and does not wait for it.
func (t *trial) launch() {
	switch t.mode {
	case webhook:
		t.sharder = t.launchWebhook()
	case original:
		t.sharder = t.launchOriginal()
	case watch, policy:
		t.sharder = t.launchSharder("--kubeconfig=" + t.sharderKubeconfig())
	}
}

func (t *trial) launchSharder(flags ...string) *harness.Process {
	return t.LaunchSharder(t, append(flags, t.plan.sharderFlags...)...).Process
}

// checkRunning cuts a wait short when the mode's program has ended.
func (t *trial) checkRunning() {
	if t.sharder != nil && !t.sharder.Running() {
		t.Fatalf("%s has exited", t.sharder.Name)
	}
}

// waitForAdmission waits until a mode that labels on admission knows all shards.
func (t *trial) waitForAdmission() {
	if t.mode == prelabelled || t.mode == watch {
		return
	}
	harness.Eventually(t, "admission labels new objects", func() error {
		t.checkRunning()
		for _, name := range objectNames("probe", 20) {
			object, err := t.admit(newConfigMap(name))
			if err == nil {
				err = harness.Equal(object.Labels[shardLabel], t.shards.owner(name))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// sharderKubeconfig has a service account's token, as a sharder in a Pod does.
func (t *trial) sharderKubeconfig() string {
	config := t.KubeconfigVia(sharderAccount, t.wayTo(t.Address))
	config.AuthInfos[sharderAccount] = &clientcmdapi.AuthInfo{Token: t.Token(t, namespace, sharderAccount)}
	return harness.WriteKubeconfig(t, config)
}

// launchWebhook registers the webhook on the same terms as the original does.
func (t *trial) launchWebhook() *harness.Process {
	address := harness.FreeAddress(t)
	_, port, err := net.SplitHostPort(address)
	harness.Must(t, err)
	certFile, keyFile := t.CA.ServerCert(t).Files(t)
	args := append([]string{port, certFile, keyFile, ringName}, t.shards.names()...)
	process := harness.StartProcess(t, webhook, exec.Command(harness.Binary(t, "bench-webhook"), args...))

	t.Create(t, &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: ringName},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name:         "bench.sharding.timebertt.dev",
			ClientConfig: admissionv1.WebhookClientConfig{URL: ptr.To("https://" + address), CABundle: t.CA.PEM},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"*"}, Resources: []string{"configmaps", "secrets"}},
			}},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"kubernetes.io/metadata.name": namespace}},
			ObjectSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: shardLabel, Operator: metav1.LabelSelectorOpDoesNotExist},
			}},
			FailurePolicy:           ptr.To(admissionv1.Ignore),
			TimeoutSeconds:          ptr.To[int32](5),
			SideEffects:             ptr.To(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	})
	return process
}

// The original's webhook has no setting for its port.
const originalWebhookAddress = "127.0.0.1:9443"

// launchOriginal gives the original its fastest settings: no rate limit, no
// profiling, and no log but for errors.
func (t *trial) launchOriginal() *harness.Process {
	harness.Eventually(t, "the original's webhook port is free", func() error {
		listener, err := net.Listen("tcp", originalWebhookAddress)
		if err != nil {
			return err
		}
		return listener.Close()
	})
	certs, pair := harness.TempDir(t), t.CA.ServerCert(t)
	harness.Must(t, os.WriteFile(filepath.Join(certs, "tls.crt"), pair.Cert, 0o600))
	harness.Must(t, os.WriteFile(filepath.Join(certs, "tls.key"), pair.Key, 0o600))
	config := marshal(t, map[string]any{
		"apiVersion":       "config.sharding.timebertt.dev/v1alpha1",
		"kind":             "SharderConfig",
		"clientConnection": map[string]any{"qps": 100_000, "burst": 100_000},
		"leaderElection":   map[string]any{"leaderElect": false},
		"debugging":        map[string]any{"enableProfiling": false},
		"health":           map[string]any{"bindAddress": harness.FreeAddress(t)},
		"metrics":          map[string]any{"bindAddress": harness.FreeAddress(t)},
		"controller":       map[string]any{"sharder": map[string]any{"syncPeriod": t.originalSyncPeriod.String()}},
		"webhook": map[string]any{
			"server": map[string]any{"certDir": certs},
			"config": map[string]any{"clientConfig": map[string]any{
				"url":      "https://" + t.wayTo(originalWebhookAddress),
				"caBundle": t.CA.PEM,
			}},
		},
	})
	cmd := exec.Command(t.peer, "--zap-log-level=error", "--config="+harness.WriteFile(t, "config.json", config))
	cmd.Env = append(os.Environ(), "KUBECONFIG="+t.sharderKubeconfig())
	return harness.StartProcess(t, original, cmd)
}

// wayTo returns the address under which the sharder and the API server reach
// each other. A proxy costs CPU, so there is none unless latency is to be added.
func (t *trial) wayTo(address string) string {
	if t.addedLatency == 0 {
		return address
	}
	proxy := harness.StartProxy(t, address)
	proxy.SetLatency(t.addedLatency)
	return proxy.Address
}
