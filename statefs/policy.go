package statefs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// A Policy is one agent's rules, the file policies/<agent id>.json. It is keyed
// by ids because a name can be reused, and a grant must not outlive its server
// or agent and attach to the next of that name.
type Policy struct {
	AgentID     string `json:"agent_id" strict:"required"`
	Permissions Rules  `json:"permissions"`
}

// Rules holds rules by server id.
type Rules map[string][]Rule

// A Kind is what a rule is about.
type Kind string

// The kinds of rule.
const (
	KindTool     Kind = "tool"
	KindResource Kind = "resource"
	KindPrompt   Kind = "prompt"
	KindInput    Kind = "input"
)

// The names that a rule of KindInput can have.
const (
	Sampling    = "sampling"
	Elicitation = "elicitation"
)

// A Rule covers the calls whose name matches a glob and whose arguments pass every policy.
type Rule struct {
	Kind     Kind        `json:"kind,omitempty"` // read it with About
	Name     string      `json:"name" strict:"required"`
	Policies []ArgPolicy `json:"policies"`
}

// About returns the rule's kind, which is KindTool unless it says otherwise.
func (r Rule) About() Kind { return cmp.Or(r.Kind, KindTool) }

// A MatchType is the language of a pattern.
type MatchType string

// The match types.
const (
	Glob  MatchType = "glob"
	Regex MatchType = "regex"
)

// An ArgPolicy holds one argument to a pattern.
type ArgPolicy struct {
	Arg     string    `json:"arg_name" strict:"required"`
	Match   MatchType `json:"match_type"`
	Pattern string    `json:"pattern" strict:"required"`
	// Resolved is Pattern with the links in its fixed part followed, as they
	// were when it was granted. It is empty if there were none.
	Resolved string `json:"resolved_pattern,omitempty"`
}

// String returns the policy as it is typed after --args.
func (p ArgPolicy) String() string {
	if p.Match == Regex {
		return p.Arg + "=re:" + p.Pattern
	}
	return p.Arg + "=" + p.Pattern
}

// Same reports whether two rules have one identity: kind, name and policies, in any order.
func (r Rule) Same(other Rule) bool {
	return r.About() == other.About() && r.Name == other.Name && r.includes(other) && other.includes(r)
}

func (r Rule) includes(other Rule) bool {
	for _, want := range other.Policies {
		if !slices.ContainsFunc(r.Policies, func(p ArgPolicy) bool {
			return p.Arg == want.Arg && p.Match == want.Match && p.Pattern == want.Pattern
		}) {
			return false
		}
	}
	return true
}

func policyFile(agentID string) string { return policyDir + "/" + agentID + ".json" }

// Policy reads an agent's policy. An agent without a file has no rules.
func (d *Dir) Policy(agentID string) (*Policy, error) {
	name := policyFile(agentID)
	data, err := d.ReadFile(name, maxDocumentSize)
	if errors.Is(err, fs.ErrNotExist) {
		return &Policy{AgentID: agentID, Permissions: Rules{}}, nil
	}
	if err != nil {
		return nil, err
	}
	p, err := ParsePolicy(data)
	if err == nil && p.AgentID != agentID {
		return nil, d.failed("read", name, errors.New(`its "agent_id" is not the id in the file's name`))
	}
	return p, d.failed("read", name, err)
}

// SavePolicy replaces an agent's policy. The caller has held the lock since it read p.
func (d *Dir) SavePolicy(p *Policy) error { return save(d, policyFile(p.AgentID), p, ParsePolicy) }

// RemovePolicy deletes an agent's policy.
func (d *Dir) RemovePolicy(agentID string) error { return d.Remove(policyFile(agentID)) }

// ParsePolicy reads a policy file's contents, and fills in the defaults.
func ParsePolicy(data []byte) (*Policy, error) {
	p, err := decodeStrict[Policy](data)
	if err != nil {
		return nil, err
	}
	if !isID(p.AgentID, agentIDStart) {
		return nil, fmt.Errorf(`"agent_id" must be %s and 16 hex digits`, agentIDStart)
	}
	if p.Permissions == nil {
		p.Permissions = Rules{}
	}
	if err := p.Permissions.complete(); err != nil {
		return nil, err
	}
	return p, nil
}

func (byServer Rules) complete() error {
	for serverID, rules := range byServer {
		if !isID(serverID, serverIDStart) {
			return fmt.Errorf("the key %q is not a server id; holm show server NAME prints one", serverID)
		}
		for i := range rules {
			if err := rules[i].complete(); err != nil {
				return fmt.Errorf("rule %d on %s: %w", i+1, serverID, err)
			}
		}
	}
	return nil
}

func (r *Rule) complete() error {
	switch kind := r.About(); {
	case !slices.Contains([]Kind{KindTool, KindResource, KindPrompt, KindInput}, kind):
		return errors.New(`"kind" must be "tool", "resource", "prompt" or "input"`)
	case kind == KindInput && r.Name != Sampling && r.Name != Elicitation:
		return fmt.Errorf(`the "name" of an input rule must be %q or %q`, Sampling, Elicitation)
	case (kind == KindInput || kind == KindResource) && len(r.Policies) > 0:
		return fmt.Errorf(`a rule of kind %q has no arguments for "policies" to apply to`, kind)
	}
	if r.Policies == nil {
		r.Policies = []ArgPolicy{}
	}
	for i := range r.Policies {
		p := &r.Policies[i]
		switch p.Match = cmp.Or(p.Match, Glob); {
		case p.Arg == "":
			return errors.New(`"arg_name" is empty`)
		case p.Match != Glob && p.Match != Regex:
			return errors.New(`"match_type" must be "glob" or "regex"`)
		}
	}
	return nil
}

// Forget removes every rule on a server, and reports whether the policy mentioned it.
func (p *Policy) Forget(serverID string) bool {
	_, mentioned := p.Permissions[serverID]
	delete(p.Permissions, serverID)
	return mentioned
}

// Put adds a rule, or replaces the one with its identity, and reports whether it replaced one.
func (byServer Rules) Put(serverID string, r Rule) (replaced bool) {
	i := slices.IndexFunc(byServer[serverID], r.Same)
	if i < 0 {
		byServer[serverID] = append(byServer[serverID], r)
		return false
	}
	byServer.Remove(serverID, r.Same) // a file that was edited may have it twice
	byServer[serverID] = slices.Insert(byServer[serverID], i, r)
	return true
}

// Remove removes the selected rules on a server, and returns them.
func (byServer Rules) Remove(serverID string, selected func(Rule) bool) (removed []Rule) {
	var kept []Rule
	for _, r := range byServer[serverID] {
		if selected(r) {
			removed = append(removed, r)
		} else {
			kept = append(kept, r)
		}
	}
	if byServer[serverID] = kept; kept == nil {
		delete(byServer, serverID)
	}
	return removed
}
