package cli

import (
	"slices"
	"strings"

	"github.com/steerholm/holm/cli/internal/author"
	"github.com/steerholm/holm/cli/internal/flags"
	"github.com/steerholm/holm/statefs"
)

var revoke = &command{
	name: "revoke", operands: "AGENT SERVER",
	summary: "take back an agent's grants on a server, or some of them",
	details: "A pattern is given as it was granted; it is not expanded.\nWith --args, only the rule with just those patterns goes.",
	flags:   append(slices.Clip(selectorFlags), flags.Flag{Name: "deny", Help: "take back deny rules instead of grants"}),
	example: "holm revoke my-agent git --tool git_log\nholm revoke my-agent git\nholm revoke my-agent git --deny --tool git_reset",
	run: func(in *invocation) error {
		selectors, err := in.rules()
		if err != nil {
			return err
		}
		return in.changePolicy(func(s statefs.Server, h holder) (done []string, err error) {
			removed, err := in.revoke(rulesOf(h.policy, in.Has("deny")), s, selectors)
			for _, r := range removed {
				done = append(done, "Revoked from "+h.agent.Name+" on "+s.Name+" the "+in.ruleNoun()+" "+author.Describe(r))
			}
			return done, err
		})
	},
}

func (in *invocation) ruleNoun() string {
	if in.Has("deny") {
		return "deny rule"
	}
	return "grant"
}

// revoke removes the selected rules, or fails if a selector selects none.
func (in *invocation) revoke(all statefs.Rules, s statefs.Server, selectors []statefs.Rule) ([]statefs.Rule, error) {
	held := all[s.ID]
	if len(held) == 0 {
		return nil, failf("%s holds no %s on %s", in.Operands[0], in.ruleNoun(), s.Name).withHint("see what it holds with: holm show agent %s", quote(in.Operands[0]))
	}
	if !in.hasAny(selectorFlags...) {
		return all.Remove(s.ID, func(statefs.Rule) bool { return true }), nil
	}
	selects := func(selector, r statefs.Rule) bool {
		return r.Same(selector) || len(selector.Policies) == 0 && r.About() == selector.About() && r.Name == selector.Name
	}
	for _, selector := range selectors {
		if !slices.ContainsFunc(held, func(r statefs.Rule) bool { return selects(selector, r) }) {
			var patterns []string
			for _, r := range held {
				patterns = append(patterns, author.Selector(r))
			}
			return nil, failf("%s holds no %s %s on %s", in.Operands[0], in.ruleNoun(), author.Selector(selector), s.Name).
				withHint("name one as it was given: %s", strings.Join(patterns, "; "))
		}
	}
	return all.Remove(s.ID, func(r statefs.Rule) bool {
		return slices.ContainsFunc(selectors, func(selector statefs.Rule) bool { return selects(selector, r) })
	}), nil
}
