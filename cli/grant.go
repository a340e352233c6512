package cli

import (
	"slices"
	"strings"

	"github.com/steerholm/holm/cli/internal/flags"
	"github.com/steerholm/holm/mcpproxy/policy"
	"github.com/steerholm/holm/statefs"
	"github.com/steerholm/holm/svc/realpath"
)

// ruleFlags select rules. The first four are named for the kinds.
var ruleFlags = []flags.Flag{
	{Name: "tool", Value: "GLOB", Repeat: true, Help: "the tools with such a name"},
	{Name: "resource", Value: "GLOB", Repeat: true, Help: "the resources with such a URI; ** crosses levels"},
	{Name: "prompt", Value: "GLOB", Repeat: true, Help: "the prompts with such a name"},
	{Name: "input", Value: "KIND", Repeat: true, Help: "the server's requests for sampling, or for elicitation"},
	{Name: "args", Value: "ARG=PATTERN...", Repeat: true, Pairs: true, Help: "hold an argument to a glob, or with ARG=re:PATTERN to a regex"},
}

var grant = &command{
	name: "grant", operands: "AGENT SERVER",
	summary: "let an agent use a server's tools, or some of them",
	details: "Without a flag, that is all its tools and nothing else. Grants add up.\nAn argument's pattern applies only to calls that have the argument.",
	flags:   ruleFlags,
	example: `holm grant my-agent git --tool git_log --args 'repo_path=/home/user/projects/**'
holm grant my-agent git
holm grant my-agent docs --resource 'docs://guides/**' --prompt '*'`,
	run: func(in *invocation) error {
		rules, err := in.rules()
		if err != nil {
			return err
		}
		for _, r := range rules {
			if err := policy.Check(r); err != nil {
				return usagef("%v", err)
			}
		}
		return in.changePolicy(func(s statefs.Server, h holder) (done []string, err error) {
			for _, r := range rules {
				verb := "Granted "
				if h.policy.Permissions.Put(s.ID, pinLinks(r, s)) {
					verb = "Already granted "
				}
				done = append(done, verb+h.agent.Name+" on "+s.Name+": "+describeRule(pinLinks(r, s)))
			}
			warnAboutRules(rules)
			return done, nil
		})
	},
}

// pinLinks records where the links in a rule's path patterns lead today.
func pinLinks(r statefs.Rule, s statefs.Server) statefs.Rule {
	r.Policies = slices.Clone(r.Policies)
	for i, p := range r.Policies {
		if s.Type == statefs.Stdio {
			r.Policies[i].Resolved = policy.ResolvedPattern(p, realpath.Resolve)
		}
	}
	return r
}

var revoke = &command{
	name: "revoke", operands: "AGENT SERVER",
	summary: "take back an agent's grants on a server, or some of them",
	details: "A pattern is given as it was granted; it is not expanded.\nWith --args, only the rule with just those patterns goes.",
	flags:   ruleFlags,
	example: "holm revoke my-agent git --tool git_log\nholm revoke my-agent git",
	run: func(in *invocation) error {
		selectors, err := in.rules()
		if err != nil {
			return err
		}
		return in.changePolicy(func(s statefs.Server, h holder) (done []string, err error) {
			removed, err := in.revoke(h.policy.Permissions, s, selectors)
			if err != nil {
				return nil, err
			}
			for _, r := range removed {
				done = append(done, "Revoked from "+h.agent.Name+" on "+s.Name+": "+describeRule(r))
			}
			return done, nil
		})
	},
}

// revoke removes the selected rules, or fails if a selector selects none.
func (in *invocation) revoke(all statefs.Rules, s statefs.Server, selectors []statefs.Rule) ([]statefs.Rule, error) {
	held := all[s.ID]
	if len(held) == 0 {
		return nil, failf("%s holds no such rule on %s, nor any other", in.Operands[0], s.Name)
	}
	if !slices.ContainsFunc(ruleFlags, func(f flags.Flag) bool { return in.Has(f.Name) }) {
		return all.Remove(s.ID, func(statefs.Rule) bool { return true }), nil
	}
	selects := func(selector, r statefs.Rule) bool {
		return r.Same(selector) || len(selector.Policies) == 0 && r.About() == selector.About() && r.Name == selector.Name
	}
	for _, selector := range selectors {
		if !slices.ContainsFunc(held, func(r statefs.Rule) bool { return selects(selector, r) }) {
			var patterns []string
			for _, r := range held {
				patterns = append(patterns, describeRule(r))
			}
			return nil, failf("%s holds no rule %s on %s", in.Operands[0], describeRule(selector), s.Name).
				withHint("name one as it was given: %s", strings.Join(patterns, "; "))
		}
	}
	return all.Remove(s.ID, func(r statefs.Rule) bool {
		return slices.ContainsFunc(selectors, func(selector statefs.Rule) bool { return selects(selector, r) })
	}), nil
}

// changePolicy edits the policy of the command's AGENT on its SERVER, and once
// that is saved prints the lines that edit returns.
func (in *invocation) changePolicy(edit func(statefs.Server, holder) (done []string, err error)) error {
	return in.change(func(config *statefs.Config) error {
		s, h, err := in.parties(config)
		if err != nil {
			return err
		}
		done, err := edit(s, h)
		if err != nil {
			return err
		}
		if err := in.dir.SavePolicy(h.policy); err != nil {
			return err
		}
		for _, line := range done {
			printf("%s\n", line)
		}
		return nil
	})
}

// parties finds the command's AGENT, with its policy, and its SERVER.
func (in *invocation) parties(config *statefs.Config) (s statefs.Server, h holder, err error) {
	if h.agent, err = findAgent(config, in.Operands[0]); err != nil {
		return s, h, err
	}
	if s, err = findServer(config, in.Operands[1]); err != nil {
		return s, h, err
	}
	if h.policy, err = in.dir.Policy(h.agent.ID); err != nil {
		return s, h, mustMend(err)
	}
	return s, h, nil
}

// rules returns a rule for each pattern on the command line, or else one for all tools.
func (in *invocation) rules() (rules []statefs.Rule, err error) {
	policies, err := in.argPolicies()
	if err != nil {
		return nil, err
	}
	for _, kind := range []statefs.Kind{statefs.KindTool, statefs.KindResource, statefs.KindPrompt, statefs.KindInput} {
		for _, pattern := range in.All(string(kind)) {
			r := statefs.Rule{Kind: kind, Name: pattern, Policies: policies}
			switch {
			case pattern == "":
				return nil, usagef("--%s needs a value that is not empty", kind)
			case kind == statefs.KindInput && pattern != statefs.Sampling && pattern != statefs.Elicitation:
				return nil, usagef("--input must be sampling or elicitation")
			case (kind == statefs.KindInput || kind == statefs.KindResource) && len(policies) > 0:
				return nil, usagef("--args is for tools and prompts").withHint("give --%s in a command of its own", kind)
			case kind == statefs.KindTool:
				r.Kind = ""
			}
			rules = append(rules, r)
		}
	}
	if rules == nil {
		rules = []statefs.Rule{{Name: "*", Policies: policies}}
	}
	return rules, nil
}

func (in *invocation) argPolicies() ([]statefs.ArgPolicy, error) {
	policies := []statefs.ArgPolicy{}
	for _, word := range in.All("args") {
		p := statefs.ArgPolicy{Match: statefs.Glob}
		var found bool
		if p.Arg, p.Pattern, found = strings.Cut(word, "="); !found || p.Arg == "" || p.Arg != strings.TrimSpace(p.Arg) {
			return nil, usagef("--args needs ARG=PATTERN, and got %q", word).withHint("for example: --args 'path=/home/user/projects/**'")
		}
		if p.Pattern, found = strings.CutPrefix(p.Pattern, "re:"); found {
			p.Match = statefs.Regex
		}
		policies = append(policies, p)
	}
	return policies, nil
}

// describeRule returns the flags that make a rule.
func describeRule(r statefs.Rule) string {
	words := []string{"--" + string(r.About()), quote(r.Name)}
	if len(r.Policies) > 0 {
		words = append(words, "--args")
	}
	var links []string
	for _, p := range r.Policies {
		if words = append(words, quote(p.String())); p.Resolved != "" {
			links = append(links, "(through a link, "+p.Arg+" may also be "+quote(p.Resolved)+")")
		}
	}
	return strings.Join(append(words, links...), " ")
}

func warnAboutRules(rules []statefs.Rule) {
	for _, r := range rules {
		if err := policy.Check(r); err != nil {
			warnf("the rule %s allows nothing: %v", describeRule(r), err)
		}
		if r.About() == statefs.KindResource && r.Name == "*" {
			warnf(`in a URI, "*" stays within one level; for all resources, use --resource '**'`)
		}
	}
}
