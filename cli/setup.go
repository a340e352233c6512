package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/steerholm/holm/cli/internal/clients"
	"github.com/steerholm/holm/cli/internal/flags"
	"github.com/steerholm/holm/mcpproxy/control"
	"github.com/steerholm/holm/mcpproxy/oauth"
	"github.com/steerholm/holm/statefs"
)

var setup = &command{
	name:    "setup",
	summary: "put the servers of all your clients behind holm",
	details: "It shows its plan and asks. Each client gets an agent of its own, with the servers that it had.\nOnly servers that work are taken out of a client's file, and holm disconnect puts them back.",
	flags:   []flags.Flag{{Name: "dry-run", Help: "only show the plan"}, yesFlag},
	example: "holm setup",
	run:     (*invocation).setup,
}

// wholeServer is what a client has of a server in its own config.
var wholeServer = []statefs.Rule{{Name: "*"}, {Kind: statefs.KindResource, Name: "**"}, {Kind: statefs.KindPrompt, Name: "*"}}

// A handover is what setup does for one client.
type handover struct {
	holder
	file    *clients.File
	record  *statefs.ClientRecord
	servers map[string]statefs.Server // by the client's names for them
	rows    [][]string                // of the plan
}

// setup changes a client's file only at the end, and in one write. Wherever it is
// cut short, each server is still in that file or works through holm.
func (in *invocation) setup() error {
	files, incomplete := readClients()
	if files == nil {
		return incomplete
	}
	config, err := in.configIfAny()
	if err != nil {
		return err
	}
	plan, problems := in.plan(config, files)
	for _, problem := range problems {
		warnf("%v", problem)
		incomplete = errSomeClients
	}
	if plan == nil {
		return incomplete
	}
	if printPlan(plan); in.Has("dry-run") {
		return incomplete
	}
	if err := in.confirm("Go ahead?"); err != nil {
		return err
	}
	if plan, err = in.grantAll(plan); err != nil {
		return err
	}
	working, err := in.awaitServers(plan)
	if err != nil {
		return err
	}
	for _, h := range plan {
		if err := in.handOver(h, working); err != nil {
			warnf("%s is left alone: %v", h.file.Name, err)
			incomplete = errSomeClients
		}
		// A client that watches its file tries the key at once. No other is touched if the daemon has gone deaf.
		if _, err := in.ask(control.Reload, ""); err != nil {
			return err
		}
	}
	printNextSteps(plan, working)
	return incomplete
}

// configIfAny does not make a state directory where there is none.
func (in *invocation) configIfAny() (*statefs.Config, error) {
	if location, err := statefs.Location(); err == nil {
		if _, err := os.Stat(location); errors.Is(err, fs.ErrNotExist) {
			return &statefs.Config{Servers: map[string]statefs.Server{}, Agents: map[string]statefs.Agent{}}, nil
		}
	}
	return in.config()
}

// plan adds the clients' servers and agents to the config, and saves nothing.
func (in *invocation) plan(config *statefs.Config, files []*clients.File) (plan []*handover, problems []error) {
	for _, f := range files {
		h := &handover{file: f, record: &statefs.ClientRecord{}, servers: map[string]statefs.Server{}}
		if err := cmp.Or(f.CheckConnect(), in.findHolder(config, h, files)); err != nil {
			problems = append(problems, failf("%s is left alone: %v", f.Name, err))
			continue
		}
		if h.agent.KeyHash == "" {
			rekey(config, h.agent) // nobody gets this key: the client's is made when its file is written
		}
		for _, e := range f.Entries {
			h.rows = append(h.rows, []string{e.Name, h.take(in.dir, config, e)})
		}
		h.rows, plan = append(h.rows, elsewhere(f)...), append(plan, h)
	}
	return plan, problems
}

// findHolder gives a handover the client's own agent, or a new one.
func (in *invocation) findHolder(config *statefs.Config, h *handover, all []*clients.File) (err error) {
	if in.dir != nil {
		if h.record, err = in.dir.ClientRecord(h.file.ID()); err != nil {
			return err
		}
	}
	var found bool
	if h.agent, found = ownAgent(config, h.file, h.record); !found {
		h.agent = statefs.Agent{Name: freeName(h.file.Name, config.Agents), ID: statefs.NewAgentID()}
		h.policy = &statefs.Policy{AgentID: h.agent.ID, Permissions: statefs.Rules{}}
		return nil
	}
	for _, other := range all {
		if other != h.file && holdsKeyOf(other, h.agent) {
			return failf("%s has the key of its agent %s too; first run: holm connect %s --agent NAME", other.Name, h.agent.Name, h.file.Name)
		}
	}
	if h.policy, err = in.dir.Policy(h.agent.ID); err == nil {
		h.policy.DropExpired(time.Now())
	}
	return err
}

// take plans for one entry, and says what will become of it. Rules that the owner has narrowed are not widened again.
func (h *handover) take(dir *statefs.Dir, config *statefs.Config, e clients.Entry) string {
	switch why := cmp.Or(e.Skip, e.Stay); {
	case e.Idle:
		return "left: " + why
	case why != "":
		return "left, and bypasses holm: " + why
	}
	s, added := adopt(config, e)
	if !added && dir != nil && len(h.policy.Permissions[s.ID]) == 0 && oauth.LoggedIn(dir, s) {
		return "left, and bypasses holm: the server " + s.Name + " has a login, which may be another account's; grant it first"
	}
	h.servers[e.Name] = s
	outcome := "moves to the server " + s.Name
	if added {
		outcome = "moves to the new server " + s.Name
	}
	if len(h.policy.Permissions[s.ID]) > 0 {
		return outcome + ", on which the agent keeps its rules"
	}
	h.policy.Permissions[s.ID] = slices.Clone(wholeServer)
	return outcome
}

// printPlan shows only names, as any part of a command or a URL may be a secret.
func printPlan(plan []*handover) {
	printf("Each client gets an entry for holm, and an agent that is granted the tools, resources and prompts\n")
	printf("of the servers that move. A server moves only if it starts behind holm.\n")
	for _, h := range plan {
		if h.rows == nil {
			h.rows = [][]string{{"no servers to move"}}
		}
		printSection(h.file.Name+", as the agent "+h.agent.Name+" ("+h.file.Path+")", h.rows)
	}
	printf("\nA client's own rules about a server's tools go by that server's name, and stop applying once it has moved.\n\n")
}

// grantAll plans again under the lock, from the files as they were shown, and saves the result.
func (in *invocation) grantAll(shown []*handover) (plan []*handover, err error) {
	var files []*clients.File
	for _, h := range shown {
		files = append(files, h.file)
	}
	err = in.change(func(config *statefs.Config) error {
		var problems []error
		if plan, problems = in.plan(config, files); problems != nil {
			return problems[0]
		}
		for _, h := range plan { // first, so that an interrupted setup finds its agents again
			h.record.AgentID = h.agent.ID
			if err := in.dir.SaveClientRecord(h.file.ID(), h.record); err != nil {
				return err
			}
		}
		if err := in.dir.SaveConfig(config); err != nil {
			return err
		}
		for _, h := range plan {
			if err := in.dir.SavePolicy(h.policy); err != nil {
				return err
			}
		}
		return nil
	})
	return plan, err
}

// awaitServers starts the daemon, and returns the ids of the servers that come up.
func (in *invocation) awaitServers(plan []*handover) (working map[string]bool, err error) {
	pending, working := map[string]statefs.Server{}, map[string]bool{}
	for _, h := range plan {
		for _, s := range h.servers {
			pending[s.Name] = s
		}
	}
	if err := in.startAnew(pending); err != nil {
		return nil, err
	}
	if len(pending) > 0 {
		notef("Waiting up to %s for %s to start.", span(listPatience), count(len(pending), "server"))
	}
	poll(listPatience, func() bool {
		var daemon *control.Status
		if daemon, err = in.ask(control.Report, ""); daemon == nil {
			err = cmp.Or[error](err, failf("the daemon has stopped").withHint(startHint))
			return true
		}
		for _, name := range slices.Sorted(maps.Keys(pending)) {
			switch live := liveStatus(daemon, pending[name]); live.State {
			case control.Starting:
				continue
			case control.Running:
				working[pending[name].ID] = true
				notef("%s is running.", name)
			default:
				warnf("%s does not work, so its clients keep it: %s; see: holm show server %s", name, live.Error, quote(name))
			}
			delete(pending, name)
		}
		return len(pending) == 0
	})
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(pending)) {
		warnf("%s is still starting, so its clients keep it; run holm setup again later", name)
	}
	return working, nil
}

// startAnew has the daemon run with the new config, and try again the servers that failed before.
func (in *invocation) startAnew(servers map[string]statefs.Server) error {
	daemon, err := in.ask(control.Reload, "")
	if err != nil {
		return err
	}
	for _, s := range servers {
		if liveStatus(daemon, s).State == control.Failed {
			if _, err := in.ask(control.Restart, s.ID); err != nil {
				return err
			}
		}
	}
	_, err = in.ensureDaemon()
	return err
}

// handOver reads everything again, and moves only entries that the agent still has through holm, just as they are now.
func (in *invocation) handOver(h *handover, working map[string]bool) error {
	url := in.endpoint()
	return in.editClient(h.file.Client, func(config *statefs.Config, f *clients.File, r *statefs.ClientRecord) error {
		a, found := ownAgent(config, f, r)
		if !found || a.ID != h.agent.ID {
			return errors.New("its agent was changed meanwhile")
		}
		p, err := in.dir.Policy(a.ID)
		if err != nil {
			return err
		}
		var move []string
		for _, e := range f.Entries {
			s, _ := config.Server(h.servers[e.Name].ID)
			if working[s.ID] && len(p.Permissions[s.ID]) > 0 && e.Skip+e.Stay == "" && clients.Same(s, e.Server) {
				move = append(move, e.Name)
			} else if working[s.ID] {
				warnf("%s was changed meanwhile, so %s keeps it", e.Name, f.Name)
			}
		}
		return in.writeEntry(config, f, r, a, url, move)
	})
}

func printNextSteps(plan []*handover, working map[string]bool) {
	agent, server := "AGENT", "SERVER"
	for _, h := range slices.Backward(plan) {
		for _, e := range slices.Backward(h.file.Entries) {
			if s := h.servers[e.Name]; working[s.ID] {
				agent, server = quote(h.agent.Name), quote(s.Name)
			}
		}
	}
	printSection("Restart your clients. Later, narrow what their agents may do", [][]string{
		{"holm log", "see the calls"},
		{"holm suggest " + agent, "get rules that cover just what it has used"},
		{"holm revoke " + agent + " " + server, "take a whole server away,"},
		{"holm grant " + agent + " " + server + " --read-only", "and give back only the tools that read"},
		{"holm disconnect CLIENT", "give a client its servers back"},
	})
}
