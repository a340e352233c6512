package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/steerholm/holm/cli/internal/author"
	"github.com/steerholm/holm/cli/internal/flags"
	"github.com/steerholm/holm/mcpproxy/catalog"
	"github.com/steerholm/holm/mcpproxy/policy"
	"github.com/steerholm/holm/statefs"
)

// An access is the rules that link an agent and a server, under the name of either.
type access struct {
	Name    string         `json:"name"`
	ID      string         `json:"id"`
	Rules   []statefs.Rule `json:"rules"`
	Denials []statefs.Rule `json:"denials,omitempty"`
}

// accessTo returns a policy's rules on a server under a name and id, and false if it has none.
func accessTo(p *statefs.Policy, serverID, name, id string) (access, bool) {
	a := access{name, id, orEmpty(p.Permissions[serverID]), p.Denials[serverID]}
	return a, len(a.Rules)+len(a.Denials) > 0
}

func printAccess(title string, all []access) {
	var rows [][]string
	for _, a := range all {
		for _, r := range a.Rules {
			rows = append(rows, []string{a.Name, author.Describe(r)})
		}
		for _, r := range a.Denials {
			rows = append(rows, []string{a.Name, "deny " + author.Describe(r)})
		}
	}
	if rows == nil {
		rows = [][]string{{"none"}}
	}
	printSection(title, rows)
}

// A reach is what one agent can do on one server, as --json lists it.
type reach struct {
	Agent    string         `json:"agent"`
	AgentID  string         `json:"agent_id"`
	Server   string         `json:"server"`
	ServerID string         `json:"server_id"`
	Summary  string         `json:"summary"`
	Tools    []string       `json:"tools"` // that the agent is shown; null if the server has never listed
	Rules    []statefs.Rule `json:"rules"`
	Denials  []statefs.Rule `json:"denials"`
}

var listAccess = &command{
	name:    "list access",
	summary: "show which agent can reach which server",
	flags:   []flags.Flag{jsonFlag},
	example: "holm list access",
	run: func(in *invocation) error {
		config, err := in.config()
		if err != nil {
			return err
		}
		servers, catalogs := config.SortedServers(), map[string]*catalog.Catalog{}
		all, rows := []reach{}, [][]string{{"AGENT"}}
		for _, s := range servers {
			rows[0], catalogs[s.ID] = append(rows[0], s.Name), catalog.LoadTrusted(in.dir, s)
		}
		for _, h := range in.policies(config) {
			h.policy.DropExpired(time.Now())
			row, compiled := []string{h.agent.Name}, policy.Compile(h.policy, time.Now())
			for _, s := range servers {
				r := reachOf(h, compiled, s, catalogs[s.ID])
				if row = append(row, r.Summary); len(r.Rules)+len(r.Denials) > 0 {
					all = append(all, r)
				}
			}
			rows = append(rows, row)
		}
		if in.Has("json") {
			return printJSON(all)
		}
		printTable(rows)
		hintf("see an agent's rules with: holm show agent NAME")
		return nil
	},
}

func reachOf(h holder, compiled *policy.Policy, s statefs.Server, known *catalog.Catalog) reach {
	r := reach{
		Agent: h.agent.Name, AgentID: h.agent.ID, Server: s.Name, ServerID: s.ID, Summary: "-",
		Rules: orEmpty(h.policy.Permissions[s.ID]), Denials: orEmpty(h.policy.Denials[s.ID]),
	}
	var parts []string
	if known != nil {
		r.Tools = []string{}
		for _, tool := range known.Items[catalog.Tools] {
			if !tool.Withheld() && compiled.Select(s.ID, statefs.KindTool, tool.Name).Visible() {
				r.Tools = append(r.Tools, tool.Name)
			}
		}
	}
	switch patterns := compiled.Patterns(s.ID, statefs.KindTool); {
	case patterns == nil:
	case known != nil:
		parts = append(parts, fmt.Sprintf("%d of %s", len(r.Tools), count(len(known.Items[catalog.Tools]), "tool")))
	case slices.Contains(patterns, "*"):
		parts = append(parts, "all tools")
	default:
		parts = append(parts, count(len(patterns), "tool rule"))
	}
	for _, feature := range []struct {
		word string
		has  func(statefs.Rule) bool
	}{
		{"resources", func(r statefs.Rule) bool { return r.About() == statefs.KindResource }},
		{"prompts", func(r statefs.Rule) bool { return r.About() == statefs.KindPrompt }},
		{"input", func(r statefs.Rule) bool { return r.About() == statefs.KindInput }},
		{"args", func(r statefs.Rule) bool { return len(r.Policies) > 0 }},
		{"limit", func(r statefs.Rule) bool { return r.Limit != nil }},
		{"ask", func(r statefs.Rule) bool { return r.Ask }},
		{"expires", func(r statefs.Rule) bool { return r.ExpiresAt != nil }},
	} {
		if slices.ContainsFunc(r.Rules, feature.has) {
			parts = append(parts, feature.word)
		}
	}
	if len(r.Denials) > 0 {
		parts = append(parts, count(len(r.Denials), "deny rule"))
	}
	if parts != nil {
		r.Summary = strings.Join(parts, ", ")
	}
	return r
}
