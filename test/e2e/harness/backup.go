package harness

import "os"

// BackUp copies etcd's data, and returns a function that starts another control
// plane from the copy. Its resource versions go on from where they were at the backup.
func (cp *ControlPlane) BackUp() (restore func() *ControlPlane) {
	t := cp.t
	t.Helper()
	backup := TempDir(t)
	cp.Etcd.Freeze()
	err := os.CopyFS(backup, os.DirFS(cp.etcdData))
	cp.Etcd.Thaw()
	Must(t, err)
	return func() *ControlPlane { return startControlPlane(t, Options{Bare: true}, backup) }
}
