package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Wrapped is one run of sharder-run. Its controller may append to the file
// $RECORDS, as examples/operator does.
type Wrapped struct {
	*Shard
	// Address serves health and metrics.
	Address string
}

// StartWrapped runs command as a shard of the ring. flags are those of sharder-run.
func (r *Ring) StartWrapped(name string, flags []string, command ...string) *Wrapped {
	r.t.Helper()
	address := FreeAddress(r.t)
	return r.StartWrapper(name, address, func(records string) *exec.Cmd {
		cmd := r.WrapperCommand(name, append([]string{"--http-address=" + address}, flags...), command...)
		cmd.Env = append(cmd.Env, "RECORDS="+records)
		return cmd
	})
}

// WrapperCommand is what StartWrapped runs, less its address and its records.
func (r *Ring) WrapperCommand(name string, flags []string, command ...string) *exec.Cmd {
	r.t.Helper()
	flags = withDefaults(flags, "--kubeconfig="+r.cp.Kubeconfig, "--ring="+r.Name, "--name="+name,
		"--lease-namespace="+r.Namespace, PatientLease, "--start-timeout="+Timeout.String())
	cmd := exec.Command(Binary(r.t, "sharder-run"), slices.Concat(flags, []string{"--"}, command)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+TempDir(r.t))
	return cmd
}

// StartWrapper starts a command that ends up as sharder-run, serving address.
func (r *Ring) StartWrapper(name, address string, command func(records string) *exec.Cmd) *Wrapped {
	r.t.Helper()
	shard := &Shard{records: WriteFile(r.t, "records.jsonl", nil)}
	shard.Process = startProcess(r.t, name, command(shard.records), 15)
	r.shards = append(r.shards, shard)
	return &Wrapped{Shard: shard, Address: address}
}

// WaitUntilReady waits until the controller runs and has used the relay.
func (w *Wrapped) WaitUntilReady() {
	w.t.Helper()
	w.waitUntil("is ready", func() error { return Probe("http://" + w.Address + "/readyz") })
}

// Metrics scrapes the wrapper.
func (w *Wrapped) Metrics() Metrics {
	w.t.Helper()
	return scrape(w.t, w.Address)
}

// ControllerPid waits until a controller runs. It is the child of the wrapper's keeper.
func (w *Wrapped) ControllerPid() (pid int) {
	w.t.Helper()
	w.waitUntil("runs its controller", func() error {
		for _, keeper := range ChildrenOf(w.Pid()) {
			if children := ChildrenOf(keeper); len(children) > 0 {
				pid = children[0]
				return nil
			}
		}
		return fmt.Errorf("its children are %v", ChildrenOf(w.Pid()))
	})
	return pid
}

// ChildrenOf lists the processes that parent has started or inherited.
func ChildrenOf(parent int) (children []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/status") // The pattern is valid.
	for _, path := range paths {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			children = append(children, pid)
		}
	}
	return children
}

// CheckNoSharing is stricter than CheckNoOverlap. A wrapped controller may keep
// timers for an object until it exits, so no other process may work on that
// object between the first and the last time that it does.
func (r *Ring) CheckNoSharing() {
	r.t.Helper()
	type key struct {
		process int
		object  string
	}
	var spans []Reconciliation
	for _, shard := range r.shards {
		place := map[key]int{}
		for _, one := range shard.Reconciliations() {
			if i, found := place[key{one.Process, one.Object}]; found {
				spans[i].End = max(spans[i].End, one.End)
			} else {
				place[key{one.Process, one.Object}] = len(spans)
				spans = append(spans, one)
			}
		}
	}
	if len(spans) == 0 {
		r.t.Fatalf("no shard of ring %s has reconciled anything", r.Name)
	}
	Must(r.t, findOverlap(spans))
}
