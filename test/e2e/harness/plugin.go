package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// PluginAPIVersion is the version of ExecCredential that a Plugin prints.
const PluginAPIVersion = "client.authentication.k8s.io/v1beta1"

// Plugin is a credential plugin: a real program, each of whose runs is recorded
// and answered by a function in this process.
type Plugin struct {
	// Command is the program's path.
	Command string

	mu            sync.Mutex
	runs          []PluginRun
	running, most int
}

// PluginRun is how the program was started.
type PluginRun struct {
	Args, Environ []string
	Pid           int
	At            time.Time
}

// Getenv is the value of one of the run's variables, or "".
func (r PluginRun) Getenv(name string) string {
	for _, entry := range r.Environ {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// PluginReply is what the program does.
type PluginReply struct {
	Stdout, Stderr string
	Code           int
	// Child has it first start itself with these arguments, and never wait for that.
	Child []string
	// Hang keeps it from exiting until it is killed or the T ends.
	Hang bool
}

// Credential is the reply of a plugin that works.
func Credential(token string, expiry time.Time) PluginReply {
	return PluginReply{Stdout: fmt.Sprintf(`{"apiVersion":%q,"kind":"ExecCredential","status":{"token":%q,"expirationTimestamp":%q}}`,
		PluginAPIVersion, token, expiry.UTC().Format(time.RFC3339))}
}

// StartPlugin installs a plugin until t ends. Calls of answer may overlap.
func StartPlugin(t T, answer func(PluginRun) PluginReply) *Plugin {
	t.Helper()
	p := &Plugin{Command: filepath.Join(TempDir(t), "plugin")}
	Must(t, os.Symlink(GoBinary(t, "test/e2e/harness/plugin"), p.Command))
	listener, err := net.Listen("unix", p.Command+".sock")
	Must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(func() { cancel(); _ = listener.Close() })
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(ctx, connection, answer)
		}
	}()
	return p
}

// serve lasts as long as the process, which may be killed at any point.
func (p *Plugin) serve(ctx context.Context, connection net.Conn, answer func(PluginRun) PluginReply) {
	defer connection.Close()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	run := PluginRun{At: time.Now()}
	if json.NewDecoder(connection).Decode(&run) != nil {
		return
	}
	p.mu.Lock()
	p.runs = append(p.runs, run)
	p.running++
	p.most = max(p.most, p.running)
	p.mu.Unlock()

	reply, _ := json.Marshal(answer(run)) // Our own type always marshals.
	_, _ = connection.Write(reply)
	_, _ = io.Copy(io.Discard, connection)

	p.mu.Lock()
	p.running--
	p.mu.Unlock()
}

// Runs lists the runs so far, oldest first.
func (p *Plugin) Runs() []PluginRun {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.runs)
}

// MostAtOnce is the most runs that have been under way together. It may be a
// little high, because the end of a run is seen a moment late.
func (p *Plugin) MostAtOnce() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.most
}

// Provider is an entry of --clusterprofile-provider-file. Empty policies are left out.
type Provider struct {
	Name       string     `json:"name"`
	Exec       ExecConfig `json:"execConfig"`
	ArgsPolicy string     `json:"profileSourcedCLIArgsPolicy,omitempty"`
	EnvPolicy  string     `json:"profileSourcedEnvVarsPolicy,omitempty"`
}

// ExecConfig is the program of a Provider.
type ExecConfig struct {
	APIVersion         string              `json:"apiVersion"`
	Command            string              `json:"command"`
	Args               []string            `json:"args,omitempty"`
	Env                []map[string]string `json:"env,omitempty"`
	ProvideClusterInfo bool                `json:"provideClusterInfo,omitempty"`
}

// Provider offers the plugin under that name, with the administrator's arguments.
func (p *Plugin) Provider(name string, args ...string) Provider {
	return Provider{Name: name, Exec: ExecConfig{APIVersion: PluginAPIVersion, Command: p.Command, Args: args}}
}

// WithPolicies sets the policies for a Secret's or profile's arguments and variables.
func (p Provider) WithPolicies(args, env string) Provider {
	p.ArgsPolicy, p.EnvPolicy = args, env
	return p
}

// WithEnv adds a variable of the administrator's.
func (p Provider) WithEnv(name, value string) Provider {
	p.Exec.Env = append(slices.Clip(p.Exec.Env), map[string]string{"name": name, "value": value})
	return p
}

// ProviderFile is the content of a file with these providers.
func ProviderFile(providers ...Provider) []byte {
	content, _ := json.Marshal(map[string]any{"providers": append([]Provider{}, providers...)}) // Our own type always marshals.
	return content
}

// ProviderFlag writes that file, and returns the flag that names it.
func ProviderFlag(t T, providers ...Provider) string {
	t.Helper()
	return "--clusterprofile-provider-file=" + WriteFile(t, "providers.json", ProviderFile(providers...))
}
