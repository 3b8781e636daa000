// sharderctl reads the cluster beside a running sharder, and must agree with it.

package ctl

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"sharder/test/e2e/harness"
)

// Both ignore --address. The second also keeps from asking the leader.
const fromKubeconfig, fromCluster = "--from=kubeconfig", "--from=cluster"

// agrees waits until the cluster and the sharder give one answer, but for what only a sharder knows.
func (c ctl) agrees(code int, args ...string) {
	c.t.Helper()
	onlyASharderKnows := cmpopts.IgnoreMapEntries(func(key string, _ any) bool {
		return key == "leader" || key == "queues" || key == "watches" || key == "ageSeconds"
	})
	answer := func(args ...string) (answer any, err error) {
		result := c.Ctl(c.t, append(args, "-o=json")...)
		if result.Code != code {
			return nil, fmt.Errorf("%v ended with %+v", args, result)
		}
		err = json.Unmarshal([]byte(result.Stdout), &answer)
		return answer, err
	}
	harness.Eventually(c.t, "the cluster and the sharder agree on "+args[0], func() error {
		told, err := answer(args...)
		read, readErr := answer(append(args, fromCluster)...)
		if err = errors.Join(err, readErr); err != nil {
			return err
		}
		return harness.Equal(cmp.Diff(told, read, onlyASharderKnows), "")
	})
}

func TestTheClusterGivesTheShardersAnswers(t *testing.T) {
	cp, sharderctl := shared(t)
	ring := cp.PrepareRing(t, "")
	cp.Kubectl(t, "label", "namespace", ring.Namespace, "team="+ring.Name)
	ring.Create(fmt.Sprintf(`{paused: true, partitionBy: RootOwner,
		namespaceSelector: {matchLabels: {team: %s, kubernetes.io/metadata.name: null}}}`, ring.Name))
	join(t, cp, ring, "a")
	objects := ring.CreateObjects("site", 20)
	childOf(t, cp, objects[0])
	sharderctl.settle(ring)
	join(t, cp, ring, "b")
	sharderctl.says(exitOK, words("wait", ring.Name, fromCluster), "21 objects on 2 shards", "holds back")

	sharderctl.agrees(exitOK, "explain", ring.Name, "secrets", ring.Namespace+"/site-0")
	sharderctl.agrees(exitOK, "plan", ring.Name, "--add=c", "--remove=a")
	sharderctl.agrees(exitOK, "problems", ring.Name)
	sharderctl.agrees(exitOK, "rbac", ring.Name)
	sharderctl.agrees(exitOK, "status", ring.Name)

	status := sharderctl.run(exitOK, "status", ring.Name, fromCluster)
	harness.Must(t, harness.Contains(squeeze(status.Stdout), "Ready, settled", "a ready 20 1"))
	expect(t, strings.Contains(status.Stdout, "WATCH"), false)
	harness.Must(t, harness.Contains(status.Stderr, "Only a leader knows its queues", "Assuming a sharder in sharding-system"))
	sharderctl.says(exitOK, words("status", ring.Name, "--no-counts", fromCluster), "only a count or the leader can tell")
	sharderctl.fails(exitNotFound, words("status", "nope", fromCluster), `there is no ring "nope"`)
	sharderctl.fails(exitUsage, words("events", fromCluster), "only a sharder knows")
}

func aFluxRingIsReadToo(t *testing.T, cp *harness.ControlPlane) {
	sharderctl := ctl{t, cp.StartSharder(t)}
	ring := fluxRing(t, cp, "73fdc1be")
	ring.CreateObjects("app", 5)
	sharderctl.settle(ring)
	sharderctl.agrees(exitNo, "problems", ring.Name)
	sharderctl.agrees(exitOK, "explain", ring.Name, "configmaps", ring.Namespace+"/app-0")
	sharderctl.says(exitNo, words("problems", ring.Name, fromCluster), "LeaseMissing", "shard2")
}

func TestHintsAreApartFromProblems(t *testing.T) {
	cp, sharderctl := shared(t)
	ring := cp.NewRing(t, "")
	cp.Patch(t, join(t, cp, ring, "a").Lease(), `metadata: {annotations: {alpha.sharding.timebertt.dev/weight: "2"}}`)
	stray := ring.Lease("b", time.Hour)
	stray.Labels[harness.RingLabel] = ring.Name + "x"
	cp.Create(t, stray)
	owner := ring.CreateObjects("site", 1)[0]
	sharderctl.settle(ring)
	cp.Patch(t, owner, fmt.Sprintf("metadata: {labels: {%s: z}}", ring.PinLabel()))
	cp.Apply(t, fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {namespace: %s, name: loose, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: %s, uid: %s}]}`, ring.Namespace, owner.Name, owner.UID))

	picky := cp.NewRing(t, "objectSelector: {matchLabels: {tier: none}}")
	join(t, cp, picky, "a")
	picky.CreateObjects("site", 3)

	for _, from := range []string{"--from=auto", fromCluster} {
		sharderctl.comesToSay(exitOK, words("problems", ring.Name, from), "No problems.\n\nThese may be intended:",
			"WeightIgnored", "UnknownRing", "UnknownPin", "NoControllerReference")
		sharderctl.comesToSay(exitOK, words("status", picky.Name, from), ": Ready", "Hint: NothingSelected", "leaves out 3 objects")
		sharderctl.says(exitOK, words("problems", ring.Name, from, "-o=json"), `"problems": []`, `"hints": [`, "WeightIgnored")
	}

	cp.Patch(t, stray, fmt.Sprintf("{metadata: {labels: {%s: %s}}, spec: {holderIdentity: b_8f3a}}", harness.RingLabel, ring.Name))
	sharderctl.says(exitNo, words("problems", ring.Name, fromCluster), "InvalidLease", "must equal the Lease's name")
}

func TestDrainFromTheCluster(t *testing.T) {
	cp, sharderctl := shared(t)
	ring := cp.NewRing(t, "")
	a := join(t, cp, ring, "a")
	join(t, cp, ring, "b")
	ring.WaitForShards(2)
	onA := ownedBy(ring, ring.CreateObjects("site", 10), "a", "a", "b")
	sharderctl.settle(ring)

	drain := sharderctl.start("drain", "lease/a", "-n", ring.Namespace, "--ring", ring.Name, fromKubeconfig)
	drain.WaitForLog("to acknowledge")
	for _, object := range onA {
		a.Acknowledge(object)
	}
	expect(t, drain.Wait(), exitOK)
	// No count can tell it that the sharder has seen the cordon, so it gives that time.
	harness.Must(t, harness.Contains(drain.Log(), "making sure that it stays so", "safe to stop"))
	ring.WaitUntilSettled("b")

	sharderctl.fails(exitNotFound, words("uncordon", "a", "-n=default", "--ring", ring.Name), `no shard "a" in namespace "default"`)
	expect(t, sharderctl.run(exitRefused, "drain", "b", "--ring", ring.Name, fromKubeconfig).Stdout, "")
	sharderctl.says(exitOK, words("uncordon", "a", "--ring", ring.Name, fromKubeconfig), "uncordoned")
}

func TestObjectsAreNamedAsForKubectl(t *testing.T) {
	cp, sharderctl := shared(t)
	ring := cp.NewRing(t, `resources: [{group: "", resource: serviceaccounts}, {group: "", resource: configmaps}]`)
	join(t, cp, ring, "a")
	account := &corev1.ServiceAccount{}
	account.Namespace, account.Name = ring.Namespace, "robot"
	cp.Create(t, account)
	sharderctl.settle(ring)
	object := "Object: serviceaccounts " + ring.Namespace + "/robot"

	for _, line := range []string{
		"RING sa robot -n NS", "RING sa/robot -n=NS", "-nNS ServiceAccount/robot", "sa/robot --namespace NS " + fromCluster,
		"controllerring.sharding.timebertt.dev/RING serviceaccount NS/robot",
	} {
		line = strings.NewReplacer("RING", ring.Name, "NS", ring.Namespace).Replace(line)
		sharderctl.says(exitOK, strings.Fields("explain "+line), object)
	}
	sharderctl.fails(exitNotFound, words("explain", ring.Name, "deploy/robot"), `has no resource "deploy"`)
	sharderctl.fails(exitNotFound, words("explain", "pvc/robot"), `no ring has the resource "pvc"`)
	other := cp.NewRing(t, `resources: [{group: "", resource: serviceaccounts}]`)
	sharderctl.comesToSay(exitOK, words("status", other.Name), "serviceaccounts")
	sharderctl.fails(exitUsage, words("explain", "sa/robot"), "ambiguous", ring.Name, other.Name)

	// The context's namespace counts, but not for a script that gives an address.
	config := cp.KubeconfigFor("admin", cp.Admin())
	config.Contexts["admin"].Namespace = ring.Namespace
	kubeconfig := harness.WriteKubeconfig(t, config)
	sharderctl.fails(exitNotFound, words("explain", ring.Name, "sa", "robot", "--kubeconfig", kubeconfig), `"default/robot"`)

	kubectl := func(args ...string) string {
		command := exec.Command(harness.Tool(t, "kubectl"), args...)
		command.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "HOME="+t.TempDir(), "PATH="+filepath.Dir(harness.Binary(t, "sharderctl")))
		return squeeze(harness.Output(t, command))
	}
	harness.Must(t, harness.Contains(kubectl("sharder", "explain", ring.Name, "sa/robot", fromKubeconfig), object))
	harness.Must(t, harness.Contains(kubectl("__complete", "sharder", "pa"), "pause\n"))
	harness.Eventually(t, "kubectl completes a ring's resources", func() error {
		return harness.Contains(kubectl("__complete", "sharder", fromKubeconfig, "explain", ring.Name, "s"), "serviceaccounts\n")
	})
}
