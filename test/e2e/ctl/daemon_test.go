package ctl

import (
	"fmt"
	"net/http"
	"os"
	"sync"
	"testing"

	"sharder/test/e2e/harness"
)

// Each of these runs sharders of its own, so they take turns on one control plane.
func TestWithOwnSharders(t *testing.T) {
	t.Parallel()
	cp := harness.StartControlPlane(t, harness.Options{})
	for _, story := range []struct {
		name string
		tell func(*testing.T, *harness.ControlPlane)
	}{
		{"mutual TLS", onlyTrustedClientsGetAnswers},
		{"standby", standbyNamesTheLeader},
		{"roles", aRoleInEachNamespaceIsEnough}, // Before the next grants a ClusterRole.
		{"rbac", rbacMakesARingReady},
		{"flux", fluxShardsShowTheirLeases},
		{"stale view", waitIsNotFooledByLaggingWatches},
		{"slow reader", slowReaderIsToldWhatItLost},
	} {
		t.Run(story.name, func(t *testing.T) { story.tell(t, cp) })
	}
}

func onlyTrustedClientsGetAnswers(t *testing.T, cp *harness.ControlPlane) {
	ca, otherCA := harness.NewCA(t), harness.NewCA(t)
	caFile := harness.WriteFile(t, "ca.pem", ca.PEM)
	cert, key := ca.ServerCert(t, "sharder.example").Files(t)
	sharderctl := ctl{t, cp.StartSharder(t, "--admin-tls-cert-file="+cert, "--admin-tls-key-file="+key, "--admin-client-ca-file="+caFile)}
	as := func(issuer *harness.CA, flags ...string) []string {
		cert, key := issuer.ClientCert(t, "operator").Files(t)
		return append(words("status", "--tls-ca-file", caFile, "--tls-cert-file", cert, "--tls-key-file", key), flags...)
	}

	sharderctl.comesToSay(exitOK, as(ca), "no rings")
	sharderctl.run(exitOK, as(ca, "--tls-server-name=sharder.example")...)
	sharderctl.fails(exitUnreachable, as(ca, "--tls-server-name=other.example"), "another name")
	sharderctl.fails(exitUnreachable, as(otherCA), "--tls-c")
	sharderctl.fails(exitUnreachable, as(ca, "--tls-ca-file", harness.WriteFile(t, "other.pem", otherCA.PEM)), "handshake failed")
	sharderctl.fails(exitUnreachable, words("status"), "if it serves TLS")
	sharderctl.fails(exitUsage, as(ca, "--tls-key-file", key), key+": ", "certificate")
	harness.Must(t, refusedWithoutCertificate(t, sharderctl.AdminAddress, ca))

	harness.Must(t, os.WriteFile(caFile, append(ca.PEM, otherCA.PEM...), 0o600))
	sharderctl.comesToSay(exitOK, as(otherCA), "no rings")

	for flag, complaint := range map[string]string{
		"--admin-tls-key-file=" + cert:                    "no private key",
		"--admin-bind-address=" + sharderctl.AdminAddress: "--admin-bind-address",
	} {
		second := cp.LaunchSharder(t, "--admin-tls-cert-file="+cert, "--admin-tls-key-file="+key, "--admin-client-ca-file="+caFile, flag)
		if second.Wait() == 0 {
			t.Errorf("a sharder ran with %s", flag)
		}
		harness.Must(t, harness.Contains(second.Log(), complaint))
	}
}

func standbyNamesTheLeader(t *testing.T, cp *harness.ControlPlane) {
	leader := ctl{t, cp.StartSharder(t, "--leader-elect=true")}
	ring := cp.NewRing(t, "")
	leader.comesToSay(exitOK, words("status", ring.Name))
	identity := decode[struct{ Leader string }](leader, exitOK, "status").Leader
	standby := ctl{t, cp.StartSharder(t, "--leader-elect=true")}

	standby.fails(exitStandby, words("status"), "standby", identity)
	standby.fails(exitStandby, words("events"), identity)
	standby.says(exitOK, words("version"), "standby for "+identity)
	standby.says(exitOK, words("rbac", ring.Name), "configmaps")

	events := leader.start("events")
	events.WaitForLog("Following")
	leader.Stop()
	if events.Wait() == exitOK {
		t.Error("events did not say that its stream broke")
	}
	standby.comesToSay(exitOK, words("status"), "Ring "+ring.Name)
}

func rbacMakesARingReady(t *testing.T, cp *harness.ControlPlane) {
	cp.Kubectl(t, "apply", "-n", harness.SharderNamespace, "-f", harness.RepoPath("deploy", "rbac.yaml"))
	sharderctl := ctl{t, cp.StartSharder(t, "--kubeconfig="+cp.ServiceAccountKubeconfig(t, harness.SharderNamespace, "sharder"))}
	ring := cp.NewRing(t, "")
	asYAML := sharderctl.run(exitOK, "rbac", ring.Name, "--cluster-wide").Stdout
	join(t, cp, ring, "a")
	ring.CreateObjects("site", 3)
	sharderctl.comesToSay(exitNo, words("problems", ring.Name), "MissingPermission", "configmaps")
	sharderctl.comesToSay(exitOK, words("status", ring.Name), "NOT Ready", "forbidden", "get,list,watch,patch")

	cp.Kubectl(t, "apply", "-f", harness.WriteFile(t, "rbac.yaml", []byte(asYAML)))
	sharderctl.settle(ring)
	sharderctl.says(exitOK, words("problems", ring.Name), "No problems.")

	asJSON := harness.WriteFile(t, "rbac.json", []byte(sharderctl.run(exitOK, "rbac", ring.Name, "--cluster-wide", "-o", "json").Stdout))
	harness.Must(t, harness.Contains(cp.Kubectl(t, "apply", "-f", asJSON),
		fmt.Sprintf("clusterrole.rbac.authorization.k8s.io/sharding:controllerring:%s unchanged", ring.Name),
		fmt.Sprintf("clusterrolebinding.rbac.authorization.k8s.io/sharding:controllerring:%s unchanged", ring.Name)))
}

// valve holds back what a server writes for as long as its mutex is locked.
type valve struct {
	http.ResponseWriter
	shut *sync.RWMutex
}

func (v valve) Write(data []byte) (int, error) {
	v.shut.RLock()
	defer v.shut.RUnlock()
	return v.ResponseWriter.Write(data)
}

func (v valve) Unwrap() http.ResponseWriter { return v.ResponseWriter }

func waitIsNotFooledByLaggingWatches(t *testing.T, cp *harness.ControlPlane) {
	var shut sync.RWMutex
	gateway := cp.StartGateway(t)
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if harness.IsWatch(r, "leases") || harness.IsWatch(r, "controllerrings") {
			w = valve{w, &shut}
		}
		server.ServeHTTP(w, r)
	})
	sharderctl := ctl{t, cp.StartSharder(t, "--kubeconfig="+harness.WriteKubeconfig(t, gateway.Kubeconfig("slow")))}
	ring := cp.NewRing(t, "")
	// Leases that last, so that the sharder has no cause to list them anew.
	a := ring.Lease("a", 5*harness.Timeout)
	cp.Create(t, a)
	sharderctl.settle(ring)

	unseen := func(what string, change func()) {
		t.Helper()
		var wait *harness.Process
		func() {
			shut.Lock()
			defer shut.Unlock()
			change()
			wait = sharderctl.start("wait", ring.Name)
			wait.WaitForLog("not yet seen the last change to " + what)
		}()
		expect(t, wait.Wait(), exitOK)
	}
	unseen("the ring", func() { ring.Edit("algorithm: Rendezvous") })
	unseen("Lease "+ring.Namespace+"/b", func() { cp.Create(t, ring.Lease("b", 5*harness.Timeout)) })
	unseen("Lease "+ring.Namespace+"/a", func() { cp.Patch(t, a, `{"spec": {"holderIdentity": ""}}`) })
}
