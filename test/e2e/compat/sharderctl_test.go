// A story in which sharderctl prints each of its JSON keys and exits with each
// of its codes, and in which each counter of the daemon counts.

package compat

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"sharder/test/e2e/harness"
)

type story struct {
	t               *testing.T
	cp              *harness.ControlPlane
	leader, standby *harness.Sharder
	// powerless is the kubeconfig of an account that may do nothing.
	powerless string
	// web is in the control cluster, and starts with the one shard "a".
	web *harness.Ring

	keys, exitCodes offer
}

func startStory(t *testing.T) *story {
	cp := startControlPlane(t)
	s := &story{t: t, cp: cp, keys: offer{}, exitCodes: offer{},
		powerless: cp.ServiceAccountKubeconfig(t, harness.SharderNamespace, "powerless")}
	// The config file's election Lease outlasts a machine that stalls.
	flags := []string{"--leader-elect=true", "--config=" + fullConfig, "--workload-kubeconfig=" + s.powerless}
	cp.CreateNamespace(t, electionNamespace, nil)
	s.leader = cp.StartSharder(t, flags...)
	s.web = cp.PrepareRing(t, "web")
	s.web.Create("clusterSelector: {includeControlCluster: true, matchLabels: {matches: nothing}}")
	s.join(s.web, "a")
	s.web.CreateObjects("site", 20)
	s.web.WaitUntilSettled("a")
	s.standby = cp.StartSharder(t, flags...)
	return s
}

// join adds a shard that never expires, and acknowledges no drain.
func (s *story) join(ring *harness.Ring, shard string) {
	s.cp.Create(s.t, ring.Lease(shard, time.Hour))
	ring.WaitForState(shard, "ready")
}

// run notes what a command line prints, and how it exits in that situation.
func (s *story) run(situation, line string) {
	s.t.Helper()
	s.runUntil(situation, line, func(harness.Result) bool { return true })
}

// runUntil repeats a command line until its result shows that the situation has come about.
func (s *story) runUntil(situation, line string, arrived func(harness.Result) bool) {
	s.t.Helper()
	args := append(strings.Fields(line), "--output=json")
	var result harness.Result
	harness.Eventually(s.t, fmt.Sprintf("sharderctl %s finds that %s", line, situation), func() error {
		if result = s.leader.Ctl(s.t, args...); !arrived(result) {
			return fmt.Errorf("it ended with %+v", result)
		}
		return nil
	})
	s.exitCodes.add("%s, when %s: %d", args[0], situation, result.Code)
	s.noteKeys(args[0], result.Stdout)
}

func prints(text string) func(harness.Result) bool {
	return func(result harness.Result) bool { return strings.Contains(result.Stdout, text) }
}

// answered is for a short --timeout, which a busy machine can use up before the first answer.
func answered(result harness.Result) bool {
	const unreachable = 3
	return result.Code != unreachable
}

func (s *story) noteKeys(command, output string) {
	s.t.Helper()
	for decoder := json.NewDecoder(strings.NewReader(output)); ; {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			s.t.Fatalf("sharderctl %s printed no JSON: %v\n%s", command, err, output)
		}
		s.keys.addKeys(command+" .", value)
	}
}

func (s *story) askTheWrongWay() {
	nobody := harness.FreeAddress(s.t)
	noAPIServer := harness.WriteKubeconfig(s.t, s.cp.KubeconfigVia("nobody", nobody))
	aboutRing := []string{"status web", "explain web configmaps web/site-0", "problems web", "plan web --add=b",
		"events web", "wait web", "rbac web", "drain a --ring=web", "uncordon a --ring=web"}
	toSharder := append([]string{"clusters", "version"}, aboutRing...)
	toAPIServer := []string{"pause web", "resume web", "uncordon a", "unlabel gone"}

	for _, line := range slices.Concat(toSharder, toAPIServer) {
		s.run("a flag is unknown", line+" --no-such-flag")
	}
	for _, line := range toSharder {
		s.run("the sharder is unreachable", line+" --address="+nobody)
		s.run("a standby answers", line+" --address="+s.standby.AdminAddress)
	}
	for _, line := range toSharder {
		s.run("the kubeconfig's server is unreachable", line+" --from=kubeconfig --kubeconfig="+noAPIServer)
	}
	for _, line := range toAPIServer {
		s.run("the API server is unreachable", line+" --kubeconfig="+noAPIServer)
		s.run("a permission is missing", line+" --kubeconfig="+s.powerless)
		s.run("the kubeconfig is missing", line+" --kubeconfig="+s.powerless+"-missing")
	}
	for _, line := range append(aboutRing, "pause web", "resume web") {
		s.run("there is no such ring", strings.Replace(line, "web", "other", 1))
	}
	s.run("an argument is missing", "wait")
	s.run("there is no such shard", "drain other")
	s.run("there is no such shard", "uncordon other")
	s.run("there is no such resource", "explain web pods web/site-0")
	s.run("there is no such object", "explain web configmaps web/other")
	s.run("there is no such cluster", "problems --cluster=other")
	s.run("it is the last shard", "drain a")
	s.run("the ring exists", "unlabel web")
}

// lookAtATroubledRing fills the lists that are empty while all is well.
func (s *story) lookAtATroubledRing() {
	ring := s.cp.PrepareRing(s.t, "troubled")
	// This adds the cluster in which the sharder may do nothing.
	ring.Create("clusterSelector: {includeControlCluster: true, matchLabels: {alpha.sharding.timebertt.dev/cluster-name: powerless}}")
	s.join(ring, "x")
	pinned := ring.CreateObjects("site", 20)[0]
	s.cp.Patch(s.t, pinned, fmt.Sprintf("metadata: {labels: {%s: absent}}", ring.PinLabel()))
	ring.WaitUntilSettled("x")

	const situation = "a cluster denies access"
	s.runUntil(situation, "status troubled", prints("MissingPermission"))
	s.runUntil(situation, "status troubled", prints("UnknownPin")) // A hint.
	s.run(situation, "problems troubled")
	s.run(situation, "plan troubled --add=y")
	s.run(situation, "clusters")
	s.run("a pin cannot hold", "explain troubled configmaps troubled/site-0 --cluster=")
	s.runUntil("time runs out", "wait troubled --timeout=1s", prints("MissingPermission"))
}

func (s *story) steerARing() {
	const well = "all is well"
	s.run(well, "wait web --timeout="+harness.Timeout.String())
	for _, line := range []string{"status web", "explain web configmaps web/site-0", "problems web", "plan web --add=b",
		"rbac web", "version", "pause web", "resume web"} {
		s.run(well, line)
	}
	s.run("the ring is in a file", "rbac -f "+harness.RepoPath("config", "samples", "ring.yaml"))
	s.followEvents()
	s.runUntil("time runs out", "events web --timeout=1s", answered)

	s.join(s.web, "b")
	s.runUntil("time runs out", "drain a --timeout=1s", answered)
	harness.Eventually(s.t, "a drain is counted", func() error {
		return harness.Equal(s.leader.Metrics(s.t).Sum("drains_total") > 0, true)
	})
	s.cp.Patch(s.t, s.web.Lease("a", time.Hour), `spec: {holderIdentity: ""}`)
	s.web.WaitUntilSettled("b")

	s.join(s.web, "c")
	s.run(well, "drain c --timeout="+harness.Timeout.String())
	s.run(well, "uncordon c")
}

// followEvents creates objects until one of them has been reported.
func (s *story) followEvents() {
	output, err := os.Create(harness.WriteFile(s.t, "events.json", nil))
	harness.Must(s.t, err)
	defer output.Close()
	command := s.leader.CtlCommand(s.t, "events", "web", "--output=json")
	command.Stdout = output
	defer harness.StartProcess(s.t, "sharderctl", command).Kill()

	created := 0
	harness.Eventually(s.t, "sharderctl prints an event", func() error {
		created++
		s.web.CreateObjects(fmt.Sprint("new-", created), 1)
		return harness.Contains(read(s.t, output.Name()), "\n")
	})
	first, _, _ := strings.Cut(read(s.t, output.Name()), "\n")
	s.noteKeys("events", first)
}

// loseEvents has a stand-in say that events were lost. A real sharder does so
// only after thousands of writes.
func (s *story) loseEvents(api adminAPI) {
	response := dynamicpb.NewMessage(api.message("StreamEventsResponse"))
	harness.Must(s.t, protojson.Unmarshal([]byte(`{"lost": 1}`), response))
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		return stream.SendMsg(response)
	}))
	listener, err := net.Listen("tcp", harness.FreeAddress(s.t))
	harness.Must(s.t, err)
	go func() { _ = server.Serve(listener) }() // It returns when it is stopped.
	defer server.Stop()
	s.noteKeys("events", s.leader.Ctl(s.t, "events", "--output=json", "--address="+listener.Addr().String()).Stdout)
}

func (s *story) cleanUpAfterARing() {
	s.cp.Delete(s.t, s.web.Object())
	s.run("a resource is not served", "unlabel web --resource=others")
	s.run("all is well", "unlabel web --resource=configmaps")
}

// expectAllCommands fails t if the story leaves out a command that has results.
func expectAllCommands(t *testing.T, exitCodes offer) {
	for _, command := range commands(t) {
		if command != "help" && command != "completion" && len(exitCodes.about(command+",")) == 0 {
			t.Errorf("extend the story so that it runs sharderctl %s", command)
		}
	}
}

// expectAllKeys fails t unless each field of the messages that sharderctl prints has appeared.
func expectAllKeys(t *testing.T, keys offer, api adminAPI) {
	var expect func(path string, message protoreflect.MessageDescriptor)
	expect = func(path string, message protoreflect.MessageDescriptor) {
		for _, field := range all(message.Fields()) {
			key := path + "." + field.JSONName()
			if field.IsList() {
				key += "[]"
			}
			switch {
			case key == "explain .shards[].objects": // An explanation has no counts.
			case len(keys.about(key)) == 0:
				t.Errorf("extend the story so that sharderctl prints %s", key)
			case field.Message() != nil && !field.IsMap() && field.Message().ParentFile() == api.file:
				expect(key, field.Message())
			}
		}
	}
	for path, message := range map[string]string{
		"status ": "GetStatusResponse", "explain ": "ExplainResponse", "problems ": "ListProblemsResponse",
		"plan ": "PlanResponse", "clusters ": "ListClustersResponse", "wait ": "Ring", "events ": "Event",
		"version .server": "GetInfoResponse",
	} {
		expect(path, api.message(message))
	}
}
