package ctl

import (
	"maps"
	"net/http"
	"sync/atomic"
	"testing"

	"sharder/test/e2e/harness"
)

func TestAFleet(t *testing.T) {
	// The shared sharder takes no notice of being another's workload cluster.
	eu, _ := shared(t)
	cp := harness.StartControlPlane(t, harness.Options{})
	// The control plane serves as "us" too, through a gateway that can hang.
	gateway := cp.StartGateway(t)
	fleet := gateway.Kubeconfig("us")
	euConfig := eu.KubeconfigFor("eu", eu.Admin())
	maps.Copy(fleet.Clusters, euConfig.Clusters)
	maps.Copy(fleet.AuthInfos, euConfig.AuthInfos)
	maps.Copy(fleet.Contexts, euConfig.Contexts)
	fleetFlag := "--workload-kubeconfig=" + harness.WriteKubeconfig(t, fleet)
	sharderctl := ctl{t, cp.StartSharder(t, fleetFlag)}

	ring := cp.NewRing(t, "")
	join(t, cp, ring, "a")
	eu.CreateNamespace(t, ring.Namespace, nil)
	inEU := eu.CreateConfigMaps(t, ring.Namespace, "site", 5)
	ring.CreateObjects("site", 3)
	sharderctl.settle(ring)

	sharderctl.says(exitOK, words("clusters"), "(control) reachable", "eu reachable 1 2/2", "us reachable 1 2/2", gateway.URL)
	type cluster struct{ Name, CredentialExpireTime string }
	if got := decode[struct{ Clusters []cluster }](sharderctl, exitOK, "clusters", "--cluster=eu").Clusters; len(got) != 1 || got[0].Name != "eu" {
		t.Errorf("got %v, want only eu", got)
	}
	expect(t, sharderctl.status(ring.Name).Objects.Total, 8)
	expect(t, sharderctl.status(ring.Name, "--cluster=eu").Objects.Total, 5)
	explain := words("explain", ring.Name, "configmaps", ring.Namespace+"/site-4")
	sharderctl.fails(exitUsage, explain, "pick one with --cluster: eu, us")
	sharderctl.says(exitOK, append(explain, "--cluster=eu"), "Cluster: eu", `"eu/`+ring.Key("site-4"))
	sharderctl.fails(exitNotFound, append(explain, "--cluster=us"), `in cluster "us"`)
	sharderctl.fails(exitNotFound, words("problems", "--cluster=mars"), "eu, us")

	var hanging atomic.Int32
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !harness.IsList(r, "configmaps") || r.URL.Query().Has("labelSelector") {
			server.ServeHTTP(w, r)
			return
		}
		hanging.Add(1)
		defer hanging.Add(-1)
		<-r.Context().Done()
	})
	sharderctl.comesToSay(exitOK, words("status", ring.Name, "--timeout=3s"), "at least 5", `Not counted: cluster "us"`)
	sharderctl.comesToSay(exitNo, words("problems", "--timeout=4s"), "us NotCounted")
	sharderctl.says(exitOK, words("problems", "--cluster=eu"), "No problems.")

	status := sharderctl.start("status")
	harness.Eventually(t, "the sharder is listing for the caller", func() error { return harness.Equal(hanging.Load(), 1) })
	status.Kill()
	harness.Eventually(t, "the list is given up", func() error { return harness.Equal(hanging.Load(), 0) })

	sharderctl.fails(exitRefused, words("unlabel", ring.Name, fleetFlag), "exists")
	cp.Delete(t, ring.Object())
	sharderctl.comesToSay(exitNotFound, words("status", ring.Name, "--no-counts"))
	sharderctl.says(exitOK, words("unlabel", ring.Name, fleetFlag, "--cluster=eu", "--resource=configmaps"), "eu configmaps 5 5")
	expect(t, eu.Metadata(t, inEU[0]).Labels, map[string]string{})
	expect(t, ring.Assignments()["site-0"], "a")
}
