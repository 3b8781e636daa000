package harness

import (
	"os"
	"os/exec"
	"slices"
	"strings"
)

// BackUp copies etcd's data, and returns a function that goes back to the copy
// as an administrator would: it stops the API server and etcd, and starts both
// again. Resource versions then go on from where they were at the backup.
func (cp *ControlPlane) BackUp() (restore func()) {
	t := cp.t
	t.Helper()
	const flag = "--data-dir="
	args := slices.Clone(cp.Etcd.cmd.Args)
	at := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, flag) })
	backup := TempDir(t)
	cp.Etcd.Freeze()
	err := os.CopyFS(backup, os.DirFS(strings.TrimPrefix(args[at], flag)))
	cp.Etcd.Thaw()
	Must(t, err)
	args[at] = flag + backup

	return func() {
		t.Helper()
		cp.StopAPIServer()
		cp.Etcd.Kill()
		cp.Etcd = startProcess(t, "etcd", exec.Command(args[0], args[1:]...), 2)
		cp.Etcd.waitUntil("is healthy", func() error { return Probe(cp.EtcdURL + "/health") })
		cp.StartAPIServer()
	}
}
