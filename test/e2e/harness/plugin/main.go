// Plugin stands in for a cloud's credential plugin. It tells the harness.Plugin
// at the socket beside it how it was run, and does as it is told.
//
// It imports little, because the benchmark starts it thousands of times.
package main

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
)

func main() {
	connection, err := net.Dial("unix", os.Args[0]+".sock")
	must(err)
	must(json.NewEncoder(connection).Encode(map[string]any{"Args": os.Args[1:], "Environ": os.Environ(), "Pid": os.Getpid()}))

	var reply struct {
		Stdout, Stderr string
		Code           int
		Child          []string
		Hang           bool
	}
	must(json.NewDecoder(connection).Decode(&reply))
	if reply.Child != nil {
		must(exec.Command(os.Args[0], reply.Child...).Start())
	}
	os.Stderr.WriteString(reply.Stderr)
	os.Stdout.WriteString(reply.Stdout)
	if reply.Hang {
		_, _ = connection.Read(make([]byte, 1)) // It fails when the test ends.
	}
	os.Exit(reply.Code)
}

func must(err error) {
	if err != nil {
		os.Stderr.WriteString(err.Error() + "\n")
		os.Exit(1)
	}
}
