package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
)

// EtcdCluster is an etcd of three members, which can lose its quorum.
type EtcdCluster struct {
	// LeaderURL is the client URL of the member that led when the cluster was started.
	LeaderURL string
	Followers []*Process
}

// StartEtcdCluster waits until the cluster has a leader.
func StartEtcdCluster(t T) *EtcdCluster {
	t.Helper()
	var peers []string
	for i := range 3 {
		peers = append(peers, fmt.Sprintf("m%d=http://%s", i, FreeAddress(t)))
	}
	members := map[string]*Process{}
	for _, peer := range peers {
		name, peerURL, _ := strings.Cut(peer, "=")
		url := "http://" + FreeAddress(t)
		members[url] = startProcess(t, "etcd-"+name, exec.Command(etcdProgram(t),
			"--name="+name, "--data-dir="+TempDir(t)+"/etcd", "--unsafe-no-fsync",
			"--listen-client-urls="+url, "--advertise-client-urls="+url,
			"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL,
			"--initial-cluster="+strings.Join(peers, ","),
			// A busy machine must not bring about an election.
			"--heartbeat-interval=500", "--election-timeout=5000"), 2)
	}

	cluster := &EtcdCluster{}
	Eventually(t, "etcd has a leader", func() error {
		for url := range members {
			if leadsEtcd(url) {
				cluster.LeaderURL = url
				return nil
			}
		}
		return errors.New("no member leads")
	})
	for url, member := range members {
		if url != cluster.LeaderURL {
			cluster.Followers = append(cluster.Followers, member)
		}
	}
	return cluster
}

func leadsEtcd(url string) bool {
	client := http.Client{Timeout: probeTimeout}
	reply, err := client.Post(url+"/v3/maintenance/status", "application/json", strings.NewReader("{}"))
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	var status struct {
		Header struct {
			Member string `json:"member_id"`
		}
		Leader string
	}
	return json.NewDecoder(reply.Body).Decode(&status) == nil && status.Leader != "" && status.Leader == status.Header.Member
}
