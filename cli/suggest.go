package cli

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/steerholm/holm/cli/internal/author"
	"github.com/steerholm/holm/cli/internal/flags"
	"github.com/steerholm/holm/mcpproxy"
	"github.com/steerholm/holm/mcpproxy/audit"
	"github.com/steerholm/holm/mcpproxy/catalog"
	"github.com/steerholm/holm/mcpproxy/policy"
	"github.com/steerholm/holm/statefs"
)

// maxDenials bounds the kinds of denied call that are told apart.
const maxDenials = 1000

var suggest = &command{
	name: "suggest", operands: "AGENT",
	summary: "propose the tightest grants that allow what an agent really did",
	details: "The proposal never allows more than today's grants, and keeps deny rules, expiry, limits and approvals.",
	flags: []flags.Flag{
		{Name: "since", Value: "DURATION", Help: "read only this much of the log, such as 7d (default: all of it)"},
		{Name: "apply", Help: "replace the agent's grants with the proposal"},
		yesFlag, jsonFlag,
	},
	example: "holm suggest my-agent --since 7d",
	run:     (*invocation).suggest,
}

// A proposal is a suggestion as --json shows it.
type proposal struct {
	Agent    string       `json:"agent"`
	Calls    int          `json:"allowed_calls"`
	Commands []string     `json:"commands"`
	Grants   []access     `json:"grants"`
	GivenUp  []loss       `json:"given_up"`
	Denied   []deniedCall `json:"denied_calls"`
}

// A loss is what an agent can do on a server today, and could not under a proposal.
type loss struct {
	Server string         `json:"server"`
	Rules  []statefs.Rule `json:"rules"` // that are narrowed or dropped
	Tools  []string       `json:"tools"` // that are no longer listed
}

type deniedCall struct {
	Server string `json:"server"`
	Tool   string `json:"tool"`
	Reason string `json:"reason"`
	Count  int    `json:"count"`
}

func (in *invocation) suggest() error {
	var since time.Time
	if in.Has("since") {
		d, err := statefs.ParseDuration(in.Get("since"))
		if err != nil {
			return usagef("--since: %v", err)
		}
		since = time.Now().Add(-d)
	}
	config, err := in.config()
	if err != nil {
		return err
	}
	h, err := in.holder(config)
	if err != nil {
		return err
	}
	p, err := in.propose(config, h, since)
	if err == nil && in.Has("json") {
		err = printJSON(p)
	} else if err == nil {
		p.print()
	}
	switch {
	case err != nil || !in.Has("apply"):
		return err
	case p.Calls == 0:
		return failf("the log has no allowed call of %s, so nothing was changed", h.agent.Name).withHint("to take its grants away, use: holm revoke")
	}
	if err := in.confirm("Replace the grants of " + h.agent.Name + "?"); err != nil {
		return err
	}
	return in.change(func(*statefs.Config) error { return in.apply(p, h) })
}

// apply swaps the grants in one write, if they are still those that the proposal came from.
func (in *invocation) apply(p proposal, h holder) error {
	now, err := in.dir.Policy(h.agent.ID)
	if err != nil {
		return mustMend(err)
	}
	if !reflect.DeepEqual(now, h.policy) {
		return failf("the policy of %s has changed meanwhile, so it was left alone", h.agent.Name).withHint("run the command again")
	}
	now.Permissions = statefs.Rules{}
	for _, g := range p.Grants {
		now.Permissions[g.ID] = g.Rules
	}
	if err := in.dir.SavePolicy(now); err != nil {
		return err
	}
	in.effects = p.Commands
	notef("Replaced the grants of %s.", h.agent.Name)
	return nil
}

// propose reads the log twice, rather than hold it in memory.
func (in *invocation) propose(config *statefs.Config, h holder, since time.Time) (proposal, error) {
	p, now := proposal{Agent: h.agent.Name, Commands: []string{}, Grants: []access{}, GivenUp: []loss{}}, time.Now()
	histories, denied := map[string]*author.History{}, denials{}
	for _, s := range config.Servers {
		if len(h.policy.Permissions[s.ID]) > 0 {
			histories[s.ID] = author.NewHistory(h.policy, s, now)
		}
	}
	err := audit.Scan(in.dir, h.agent.ID, since, func(e audit.Entry) {
		if e.Decision == audit.Denied {
			denied.add(e)
		} else if history := histories[e.ServerID]; history != nil && e.Tool != "" {
			history.Add(e)
			p.Calls++
		}
	})
	if err == nil && slices.ContainsFunc(slices.Collect(maps.Values(histories)), (*author.History).NeedsReplay) {
		err = audit.Scan(in.dir, h.agent.ID, since, func(e audit.Entry) {
			if history := histories[e.ServerID]; history != nil && e.Decision != audit.Denied {
				history.Replay(e)
			}
		})
	}
	for _, s := range config.SortedServers() {
		if histories[s.ID] != nil {
			rules, givenUp := histories[s.ID].Suggest()
			p.add(s, rules, now)
			if len(givenUp) > 0 {
				p.GivenUp = append(p.GivenUp, loss{s.Name, givenUp, lostTools(catalog.Load(in.dir, s), s, h.policy, rules)})
			}
		}
	}
	p.Denied = denied.sorted()
	return p, err
}

// denials counts each kind of denied call.
type denials map[deniedCall]int

func (d denials) add(e audit.Entry) {
	call := deniedCall{Server: e.Server, Tool: e.Tool, Reason: e.Reason}
	if len(d) >= maxDenials && d[call] == 0 {
		call = deniedCall{Reason: "other calls"}
	}
	d[call]++
}

func (d denials) sorted() []deniedCall {
	calls := []deniedCall{}
	for call, n := range d {
		call.Count = n
		calls = append(calls, call)
	}
	slices.SortFunc(calls, func(a, b deniedCall) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Server, b.Server), cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.Reason, b.Reason))
	})
	return calls
}

func (p *proposal) add(s statefs.Server, rules []statefs.Rule, now time.Time) {
	if len(rules) > 0 {
		p.Grants = append(p.Grants, access{Name: s.Name, ID: s.ID, Rules: rules})
	}
	parties := quote(p.Agent) + " " + quote(s.Name)
	if !author.Typable(rules, mcpproxy.Resolver(s)) {
		p.Commands = append(p.Commands, "# No command spells the rules for "+parties+". See them with --json, and set them with --apply.")
		return
	}
	p.Commands = append(p.Commands, "holm revoke "+parties)
	for _, r := range rules {
		p.Commands = append(p.Commands, "holm grant "+parties+" "+author.Flags(r, now))
	}
}

func lostTools(known *catalog.Catalog, s statefs.Server, today *statefs.Policy, rules []statefs.Rule) []string {
	lost := []string{}
	if known == nil {
		return lost
	}
	before := policy.Compile(today, time.Now())
	after := policy.Compile(&statefs.Policy{Permissions: statefs.Rules{s.ID: rules}}, time.Now())
	for _, tool := range known.Items[catalog.Tools] {
		if before.Select(s.ID, statefs.KindTool, tool.Name).Visible() && !after.Select(s.ID, statefs.KindTool, tool.Name).Visible() {
			lost = append(lost, tool.Name)
		}
	}
	return lost
}

// print writes a shell script: all but the commands are comments. Agents' text
// is quoted there too, as an interactive zsh has no comments.
func (p proposal) print() {
	if p.Calls == 0 {
		printf("# The log has no allowed call of %s to go by.\n", p.Agent)
	} else {
		printf("# The tightest grants for the %s that %s was allowed. Its deny rules stay.\n", count(p.Calls, "call"), p.Agent)
		for _, command := range p.Commands {
			printf("%s\n", command)
		}
		for _, l := range p.GivenUp {
			printf("\n# Given up on %s:\n", l.Server)
			for _, r := range l.Rules {
				printf("#   all else that %s allows\n", author.Selector(r))
			}
			for _, tool := range l.Tools {
				printf("#   the tool %s\n", quote(tool))
			}
		}
	}
	if len(p.Denied) > 0 {
		printf("\n# Denied calls, which stay denied:\n")
	}
	for _, call := range p.Denied {
		printf("#   %d × %s/%s: %s\n", call.Count, quote(cmp.Or(call.Server, "-")), quote(cmp.Or(call.Tool, "-")), quote(call.Reason))
	}
}
