package ctl

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"sharder/test/e2e/harness"
)

// leadFrom makes the election Lease name a Pod whose admin port is 9000. The test
// holds that Lease itself, as all of its sharders have this machine's name.
func leadFrom(t *testing.T, cp *harness.ControlPlane, kubelet *harness.Kubelet, pod string, args ...string) {
	t.Helper()
	cp.Apply(t, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {namespace: sharding-system, name: %[1]s}
spec:
  nodeName: %[2]s
  containers: [{name: sharder, image: sharder, args: [%[3]s]}]
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {namespace: sharding-system, name: sharder}
spec: {holderIdentity: %[1]s_8f3a, leaseDurationSeconds: 3600}`,
		pod, kubelet.Node, strings.Join(append(words("--admin-bind-address=127.0.0.1:9000"), args...), ", ")))
}

func TestTheLeaderIsReachedThroughTheAPIServer(t *testing.T) {
	eu, _ := shared(t)
	cp := harness.StartControlPlane(t, harness.Options{})
	kubelet := cp.StartKubelet(t)
	fleet := "--workload-kubeconfig=" + harness.WriteKubeconfig(t, eu.KubeconfigFor("eu", eu.Admin()))
	sharderctl := ctl{t, cp.StartSharder(t, fleet)}
	ring := cp.NewRing(t, "")
	join(t, cp, ring, "a")
	eu.CreateNamespace(t, ring.Namespace, nil)
	eu.CreateConfigMaps(t, ring.Namespace, "site", 5)
	sharderctl.settle(ring)
	alone := func(args ...string) []string { return append(args, fromKubeconfig) }
	explain := alone("explain", "cm/site-0", "-n", ring.Namespace)

	// While the leader is out of reach, nothing passes for an empty ring.
	leadFrom(t, cp, kubelet, "sharder-0", fleet)
	sharderctl.fails(exitUnreachable, alone("clusters"), "Pod sharding-system/sharder-0", "nothing listens on", ":9000")
	sharderctl.says(exitOK, alone("status"), "not settled", "a ready", `Not counted: cluster "(fleet)"`)
	sharderctl.says(exitNo, alone("problems"), "NotCounted", "cannot reach the leader")
	sharderctl.fails(exitUnreachable, alone("explain", ring.Name, "configmaps", "site-0"), "cannot reach the leader")
	sharderctl.fails(exitUnreachable, explain, "cannot reach the leader")

	kubelet.Serve(harness.SharderNamespace, "sharder-0", 9000, sharderctl.AdminAddress)
	sharderctl.says(exitOK, alone("clusters"), "eu reachable 1 2/2")
	sharderctl.says(exitOK, alone("version"), "leader")
	sharderctl.says(exitOK, alone("status"), "5, all in place", "eu watching")
	sharderctl.says(exitOK, explain, "Cluster: eu", "Is on: a")
	sharderctl.fails(exitNotFound, alone("problems", "--cluster=mars"), "the provided clusters are: eu")
	sharderctl.says(exitNo, words("plan", ring.Name, "--add=b", fromCluster), "only the leader reaches workload clusters")

	// A request and an answer that each take many messages.
	plan := words("plan", ring.Name, "--algorithm=Rendezvous", "--from=leader", "-o=json")
	for i := range 1000 {
		plan = append(plan, fmt.Sprintf("--add=%s-%d", strings.Repeat("x", 50), i))
	}
	expect(t, strings.Count(harness.Output(t, sharderctl.CtlCommand(t, plan...)), `"shard":`), 1001)

	gateway := "--kubeconfig=" + harness.WriteKubeconfig(t, cp.StartGateway(t).Kubeconfig("gateway"))
	sharderctl.says(exitOK, alone("clusters", gateway), "eu reachable")

	operator := "--kubeconfig=" + cp.ServiceAccountKubeconfig(t, harness.SharderNamespace, "operator")
	grant := func(role string, flags ...string) {
		cp.Kubectl(t, append(words("create", "role", role, "-n", harness.SharderNamespace), flags...)...)
		cp.Kubectl(t, "create", "rolebinding", role, "-n", harness.SharderNamespace, "--role", role, "--serviceaccount=sharding-system:operator")
	}
	grant("find", "--verb=get", "--resource=leases,pods")
	harness.Eventually(t, "the operator finds the leader, and no way to it", func() error {
		result := sharderctl.Ctl(t, alone("clusters", operator)...)
		return errors.Join(harness.Equal(result.Code, exitRefused), harness.Contains(result.Stderr, `"get" and "create" on pods/portforward`))
	})
	grant("forward", "--verb=get,create", "--resource=pods/portforward")
	sharderctl.comesToSay(exitOK, alone("clusters", operator), "eu reachable")

	events := sharderctl.start(alone("events")...)
	events.WaitForLog("Following")
	eu.CreateConfigMaps(t, ring.Namespace, "new", 1)
	events.WaitForLog("eu: configmaps " + ring.Namespace + "/new-0")

	// A wait outlasts a change of leader, and a stream says that it has ended.
	cp.Patch(t, ring.Lease("a", time.Hour), `spec: {holderIdentity: ""}`)
	ring.WaitForShards(0)
	wait := sharderctl.start(alone("wait", ring.Name)...)
	wait.WaitForLog("no shard is available")
	sharderctl.Kill()
	expect(t, events.Wait(), exitUnreachable)
	kubelet.Serve(harness.SharderNamespace, "sharder-1", 9000, cp.StartSharder(t, fleet).AdminAddress)
	leadFrom(t, cp, kubelet, "sharder-1", fleet)
	cp.Delete(t, ring.Lease("a", 0))
	join(t, cp, ring, "a")
	expect(t, wait.Wait(), exitOK)

	leadFrom(t, cp, kubelet, "sharder-2", "--admin-bind-address=0")
	sharderctl.fails(exitUnreachable, alone("clusters"), "--admin-bind-address turns off")
	leadFrom(t, cp, kubelet, "sharder-3", "--admin-tls-cert-file=tls.crt")
	sharderctl.fails(exitUnreachable, alone("clusters"), "wants a client certificate")
}
