package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"time"
)

// LeaseDuration is that of the harness's shards. It is short so that failover
// is quick, and long enough to be renewed on a busy machine.
const LeaseDuration = 6 * time.Second

// PatientLease is a flag for a shard whose Lease need not expire in the test.
// Such a shard outlasts a machine that stalls for seconds.
const PatientLease = "--lease-duration=30s"

// Shard is one run of examples/shard.
type Shard struct {
	*Process
	records string
}

// StartShard starts the example controller as a shard of the ring. It keeps
// reconciling its objects, so that one that is taken from it too early shows up
// in CheckNoOverlap.
func (r *Ring) StartShard(name string, flags ...string) *Shard {
	r.t.Helper()
	shard := &Shard{records: WriteFile(r.t, "records.jsonl", nil)}
	shard.Process = startProcess(r.t, name, exec.Command(GoBinary(r.t, "examples/shard"), withDefaults(flags,
		"--kubeconfig="+r.cp.Kubeconfig,
		"--ring="+r.Name,
		"--name="+name,
		"--namespace="+r.Namespace,
		"--lease-namespace="+r.Namespace,
		"--lease-duration="+LeaseDuration.String(),
		"--records="+shard.records,
		"--workers=12",
		"--work=100ms",
		"--resync=2s")...), 8)
	r.shards = append(r.shards, shard)
	return shard
}

// StartShards starts a shard with a PatientLease for each name.
func (r *Ring) StartShards(names ...string) map[string]*Shard {
	r.t.Helper()
	shards := map[string]*Shard{}
	for _, name := range names {
		shards[name] = r.StartShard(name, PatientLease)
	}
	return shards
}

// Reconciliation is one stretch of a shard's work on an object.
type Reconciliation struct {
	Shard string
	// Object is [cluster/]namespace/name.
	Object string
	// Start and End are Unix times in nanoseconds. Work that was cut short ends
	// when its process did, and work in progress ends at the end of time.
	Start, End int64
	// Process is the controller's pid, where it records one.
	Process int
}

// Reconciliations reads what the shard has recorded so far.
func (s *Shard) Reconciliations() []Reconciliation {
	s.t.Helper()
	unfinished := int64(math.MaxInt64)
	if !s.Running() {
		unfinished = s.exitedAt.UnixNano()
	}
	content, err := os.ReadFile(s.records)
	Must(s.t, err)

	var all []Reconciliation
	latest := map[string]int{}
	for line := range bytes.Lines(content[:bytes.LastIndexByte(content, '\n')+1]) {
		var record struct {
			Event, Object string
			Time          int64
			Process       int
		}
		Must(s.t, json.Unmarshal(line, &record))
		if record.Event == "start" {
			latest[record.Object] = len(all)
			all = append(all, Reconciliation{Shard: s.Name, Object: record.Object, Start: record.Time, End: unfinished, Process: record.Process})
		} else {
			all[latest[record.Object]].End = record.Time
		}
	}
	return all
}

// CheckNoOverlap fails the T if two of the ring's shards, running or not, ever
// reconciled one object at once, or if there are no records to judge by. It
// returns the number of reconciliations that it examined.
func (r *Ring) CheckNoOverlap() int {
	r.t.Helper()
	// The shards' files are read one after another. What began after this
	// moment could seem to overlap with work whose end came too late to be read.
	cutoff := time.Now().UnixNano()
	var all []Reconciliation
	for _, shard := range r.shards {
		all = append(all, shard.Reconciliations()...)
	}
	all = slices.DeleteFunc(all, func(one Reconciliation) bool { return one.Start > cutoff })
	if len(all) == 0 {
		r.t.Fatalf("no shard of ring %s has reconciled anything", r.Name)
	}
	Must(r.t, findOverlap(all))
	return len(all)
}

func findOverlap(all []Reconciliation) error {
	slices.SortFunc(all, func(a, b Reconciliation) int { return cmp.Compare(a.Start, b.Start) })
	previous := map[string]Reconciliation{}
	for _, next := range all {
		if last, found := previous[next.Object]; found && next.Start < last.End {
			return fmt.Errorf("%s began to reconcile %s at %s, while %s was reconciling it",
				next.Shard, next.Object, time.Unix(0, next.Start).Format(time.RFC3339Nano), last.Shard)
		}
		previous[next.Object] = next
	}
	return nil
}
