// Command demo shards an unmodified controller on a real control plane, adds a
// shard, kills one, and checks the result. In a fleet, which sharder-run does not
// serve, the controller is one that speaks the protocol.
// hack/demo.sh builds and runs it.
package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"sharder/test/e2e/harness"
)

func main() {
	keep := flag.Bool("keep", false, "leave everything running, and print a kubeconfig to play with")
	clusters := flag.Int("clusters", 0, "keep the objects in this many workload clusters")
	objects := flag.Int("objects", 300, "objects to create in all")
	flag.Parse()
	if flag.NArg() > 0 || *clusters < 0 || *clusters > 10 || *objects < 20 || *objects > 10000 {
		fmt.Fprintln(os.Stderr, "usage: hack/demo.sh [--keep] [--clusters 0..10] [--objects 20..10000]")
		os.Exit(2)
	}
	if *keep && !inBackground() {
		os.Exit(runInBackground())
	}
	os.Exit(harness.Run("demo", func(t harness.T) {
		d := start(t, *clusters)
		d.tell(*objects)
		if *keep {
			d.printInvitation()
			stayInBackground(t)
		}
	}))
}

type demo struct {
	t       harness.T
	control *harness.ControlPlane
	sharder *harness.Sharder
	ring    *harness.Ring
	// workloads hold the objects. The control cluster's name is empty.
	workloads map[string]*harness.ControlPlane
	// fleetFlags tell the sharder and the shards of the workload clusters.
	fleetFlags []string
	shards     map[string]*harness.Shard
}

func heading(format string, args ...any) { fmt.Printf("\n== "+format+"\n", args...) }

func start(t harness.T, clusters int) *demo {
	heading("Starting etcd, kube-apiserver and the sharder on loopback")
	d := &demo{t: t, control: harness.StartControlPlane(t, harness.Options{}), shards: map[string]*harness.Shard{}}
	fmt.Printf("Kubernetes %s at https://%s, with no webhook\n", d.control.Version, d.control.Address)
	d.ring = d.control.PrepareRing(t, "demo")

	d.workloads = map[string]*harness.ControlPlane{}
	for i := 1; i <= clusters; i++ {
		name, cluster := fmt.Sprintf("cluster-%d", i), harness.StartControlPlane(t, harness.Options{Bare: true})
		cluster.CreateNamespace(t, d.ring.Namespace, nil)
		d.workloads[name] = cluster
		fmt.Printf("Workload cluster %s at https://%s, with no ring and no Leases\n", name, cluster.Address)
	}
	if clusters == 0 {
		d.workloads[""] = d.control
	} else {
		d.fleetFlags = []string{"--workload-kubeconfig=" + harness.WriteKubeconfig(t, harness.FleetKubeconfig(d.workloads))}
	}
	d.sharder = d.control.StartSharder(t, d.fleetFlags...)
	d.ring.Create("")
	return d
}

func (d *demo) tell(objects int) {
	objects -= objects % len(d.workloads)
	if d.fleetFlags == nil {
		heading("Starting three shards of a controller that knows nothing of sharding")
		fmt.Printf("sharder-run --ring %s -- operator\n", d.ring.Name)
	} else {
		heading("Starting three shards of a multi-cluster controller")
	}
	d.startShards("shard-a", "shard-b", "shard-c")
	d.ring.WaitForShards(3)

	heading("Creating %d ConfigMaps that each get a Secret as a child", objects)
	for _, cluster := range d.workloads {
		cluster.CreateConfigMaps(d.t, d.ring.Namespace, "app", objects/len(d.workloads))
	}
	d.waitUntilSettled()
	d.printSpread()

	heading("Adding shard-d: the others are asked to let go of its share")
	d.change(func() { d.startShards("shard-d") })

	heading("kill -9 shard-b: its %v Lease must stay unrenewed for twice that time", harness.LeaseDuration)
	d.change(func() {
		d.shards["shard-b"].Kill()
		delete(d.shards, "shard-b")
	})

	heading("sharderctl status")
	fmt.Print(harness.Output(d.t, d.sharder.CtlCommand(d.t, "status", d.ring.Name)))

	heading("Checking the shards' records")
	fmt.Printf("%d reconciliations, and no object was ever reconciled by two shards at once.\n", d.ring.CheckNoOverlap())
	fmt.Println("Every object is on its hash owner, and every child is with its object.")
}

func (d *demo) startShards(names ...string) {
	for _, name := range names {
		// Only the shard that will be killed has a short Lease, to keep the demo short.
		lease := "--lease-duration=15s"
		if name == "shard-b" {
			lease = "--lease-duration=" + harness.LeaseDuration.String()
		}
		if d.fleetFlags != nil {
			d.shards[name] = d.ring.StartShard(name, append([]string{lease}, d.fleetFlags...)...)
			continue
		}
		d.shards[name] = d.ring.StartWrapped(name, []string{lease},
			harness.GoBinary(d.t, "examples/operator"), "--namespace="+d.ring.Namespace, "--work=20ms", "--resync=2s").Shard
	}
}

func (d *demo) waitUntilSettled() {
	placement := harness.NewTokenRing(slices.Collect(maps.Keys(d.shards))...)
	for name, cluster := range d.workloads {
		prefix := name
		if name != "" {
			prefix += "/"
		}
		harness.Eventually(d.t, "every object and its child are on their shard", func() error {
			count := func(kind string) int { return len(cluster.ListMetadata(d.t, "v1", kind, d.ring.Namespace)) }
			if missing := count("ConfigMap") - count("Secret"); missing > 0 {
				return fmt.Errorf("%d children are missing", missing)
			}
			return d.ring.Settled(cluster, func(object string) string { return placement.Owner(prefix + d.ring.Key(object)) })
		})
	}
}

// change lets act change the shards, and prints what moved and how fast.
func (d *demo) change(act func()) {
	watched := d.watchMoves()
	began := time.Now()
	act()
	d.waitUntilSettled()
	printMoves(watched(), began)
	d.printSpread()
}

func (d *demo) printInvitation() {
	heading("Everything is still running")
	fmt.Printf("export KUBECONFIG=%s\n", d.control.Kubeconfig)
	kubectl := harness.Tool(d.t, "kubectl")
	fmt.Printf("%s get controllerrings,leases -n %s\n", kubectl, d.ring.Namespace)
	for _, name := range slices.Sorted(maps.Keys(d.workloads)) {
		command := kubectl
		if name != "" {
			command += " --kubeconfig " + d.workloads[name].Kubeconfig
		}
		fmt.Printf("%s get configmaps -n %s -L %s\n", command, d.ring.Namespace, d.ring.ShardLabel())
	}
	fmt.Printf("%s --address %s status\n", harness.Binary(d.t, "sharderctl"), d.sharder.AdminAddress)
	fmt.Printf("kill -9 %d  # crash shard-a\n", d.shards["shard-a"].Pid())
	fmt.Printf("kill %d  # end the demo and remove its files\n", os.Getpid())
}
