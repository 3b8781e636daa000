// A fleet of managed clusters, whose tokens come from a plugin and keep expiring.

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sharder/test/e2e/harness"
)

const (
	// The sharder takes any token to last 5 s, and an expiry is in whole seconds.
	shortestToken    = 10 * time.Second
	secretsNamespace = "clusters"
)

func expiryOf(run harness.PluginRun) time.Time { return run.At.Add(*duration).Truncate(time.Second) }

// issue answers a run of the plugin, whose argument is the cluster's name.
func issue(run harness.PluginRun) harness.PluginReply {
	time.Sleep(*pluginTime)
	return harness.Credential(fmt.Sprint(run.Args[0], ".", expiryOf(run).Unix()), expiryOf(run))
}

// tokenCheck counts the requests that it turns away.
type tokenCheck struct{ expired, wrong atomic.Int64 }

// admits looks at a request when it arrives. As with a real server, a watch outlasts its token.
func (c *tokenCheck) admits(cluster string, r *http.Request) bool {
	text, ours := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "+cluster+".")
	switch expiry, err := strconv.ParseInt(text, 10, 64); {
	case !ours || err != nil:
		c.wrong.Add(1)
	case time.Now().Unix() >= expiry:
		c.expired.Add(1)
	default:
		return true
	}
	return false
}

type tokenResults struct {
	growth
	End                footprint `json:"end"`
	LifetimeSeconds    float64   `json:"lifetimeSeconds"`
	Objects            int       `json:"objects"`
	Missed             int       `json:"missed"`
	ExpiredRequests    int64     `json:"expiredRequests"`
	WrongTokenRequests int64     `json:"wrongTokenRequests"`
	PluginRuns         int       `json:"pluginRuns"`
	MostAtOnce         int       `json:"mostAtOnce"`
	MostRenewals       int       `json:"mostRenewalsInASecond"`
	// How long the old token had left when the plugin was started again: least, median and most.
	SecondsLeft [3]float64 `json:"secondsLeft"`
	// The first is the end of the start-up. Each of the others is as long as a token lasts.
	Phases []phase `json:"phases"`
}

func (b *bench) measureTokens() (r tokenResults) {
	plugin := harness.StartPlugin(b, issue)
	b.cp.CreateNamespace(b, secretsNamespace, nil)
	provided := 0
	r.growth = b.engage(func(n int) {
		for ; provided < n; provided++ {
			b.cp.Create(b, b.secret(b.clusters[provided]))
		}
	}, "--workload-secrets="+secretsNamespace, "--workload-allowed-servers="+b.address,
		harness.ProviderFlag(b, plugin.Provider("cloud").WithPolicies("Append", "")))

	all := func(int) bool { return true }
	r.Phases = append(r.Phases, b.load(plan{name: "settling", timed: all, done: b.calm()}))
	for round := 1; round <= *rounds; round++ {
		r.Phases = append(r.Phases, b.load(plan{name: fmt.Sprint("lifetime ", round), timed: all, done: lasts(*duration)}))
	}
	r.End, r.LifetimeSeconds = b.footprint(*size), duration.Seconds()
	for _, p := range r.Phases {
		r.Objects, r.Missed = r.Objects+p.Objects, r.Missed+p.Missed
	}
	r.ExpiredRequests, r.WrongTokenRequests = b.tokens.expired.Load(), b.tokens.wrong.Load()
	r.MostAtOnce = plugin.MostAtOnce()
	r.countRuns(plugin.Runs())
	if r.WrongTokenRequests > 0 {
		b.Errorf("%d requests had no token, or another cluster's", r.WrongTokenRequests)
	}
	return r
}

// secret is the cluster's in Argo CD's form.
func (b *bench) secret(c *cluster) *corev1.Secret {
	config, err := json.Marshal(map[string]any{
		"execProviderConfig": map[string]any{"apiVersion": harness.PluginAPIVersion, "command": "cloud", "args": []string{c.name}},
		"tlsClientConfig":    map[string]any{"serverName": c.name, "caData": c.ca},
	})
	harness.Must(b, err)
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: secretsNamespace, Name: c.name, Labels: map[string]string{"argocd.argoproj.io/secret-type": "cluster"}},
		StringData: map[string]string{"server": "https://" + b.address, "config": string(config)},
	}
}

func (r *tokenResults) countRuns(runs []harness.PluginRun) {
	r.PluginRuns = len(runs)
	expiries := map[string]time.Time{}
	renewals := map[int64]int{}
	var left []float64
	for _, run := range runs {
		if expiry, renewed := expiries[run.Args[0]]; renewed {
			left = append(left, expiry.Sub(run.At).Seconds())
			renewals[run.At.Unix()]++
			r.MostRenewals = max(r.MostRenewals, renewals[run.At.Unix()])
		}
		expiries[run.Args[0]] = expiryOf(run)
	}
	if len(left) > 0 {
		r.SecondsLeft = [3]float64{slices.Min(left), quantile(left, 0.5), slices.Max(left)}
	}
}

func (r tokenResults) print() {
	r.printFootprints()("at the end", r.End)
	printPhases(r.Phases)
	fmt.Printf("\n| with tokens that last %.0f s | result |\n|---|---|\n", r.LifetimeSeconds)
	fmt.Printf("| objects missed (target: 0) | %d of %d |\n", r.Missed, r.Objects)
	fmt.Printf("| requests with an expired token (target: 0) | %d |\n", r.ExpiredRequests)
	fmt.Printf("| threads at the start and at the end (target: no more) | %d, %d |\n", r.Few.Threads, r.End.Threads)
	fmt.Printf("| plugin runs | %d |\n", r.PluginRuns)
	fmt.Printf("| most plugins at once | %d |\n", r.MostAtOnce)
	fmt.Printf("| most renewals in one second | %d |\n", r.MostRenewals)
	fmt.Printf("| seconds left of a token at its renewal: least, median, most | %.1f, %.1f, %.1f |\n", r.SecondsLeft[0], r.SecondsLeft[1], r.SecondsLeft[2])
}
