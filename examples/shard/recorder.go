package main

import (
	"encoding/json"
	"os"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// recorder appends a line of JSON for each start and end of a reconciliation.
// It has no buffer, so the file is complete even after kill -9. The demo and
// the tests compare the files of all shards to find work that overlapped.
type recorder struct{ file *os.File }

// openRecorder returns a recorder that does nothing if path is empty.
func openRecorder(path string) (*recorder, error) {
	if path == "" {
		return &recorder{}, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	return &recorder{file: file}, err
}

func (r *recorder) record(event, object string) {
	if r.file == nil {
		return
	}
	err := json.NewEncoder(r.file).Encode(struct {
		Event  string `json:"event"`
		Object string `json:"object"`
		Time   int64  `json:"time"`
	}{event, object, time.Now().UnixNano()})
	if err != nil {
		log.Log.Error(err, "Cannot record a reconciliation")
	}
}
