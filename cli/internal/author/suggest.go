package author

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/steerholm/holm/glob"
	"github.com/steerholm/holm/mcpproxy/audit"
	"github.com/steerholm/holm/mcpproxy/policy"
	"github.com/steerholm/holm/statefs"
)

// A History is what one agent did on one server, as far as today's policy still allows it.
//
// Every rule that it suggests is one of today's, either whole or with a
// narrower name and more policies. That is why it can never allow more.
type History struct {
	serverID string
	rules    []statefs.Rule // today's, without the expired
	today    *policy.Policy
	disk     disk
	resolve  policy.Resolver // nil for a remote server
	decisive map[string]bool // the top-level arguments that some rule looks at

	seen  map[string]bool
	uses  map[use]*usage
	whole map[int]bool // the rules that are kept as they are
	// contested holds the tools on which more than one allow rule has a say.
	contested map[string]bool
}

// A use is a tool that was called under the rule with an index.
type use struct {
	rule int
	tool string
}

type usage struct {
	footprint
	replay []string // the arguments of each distinct call that the log has whole
}

// NewHistory starts the history of an agent with a policy on a server.
func NewHistory(doc *statefs.Policy, s statefs.Server, now time.Time) *History {
	h := &History{
		serverID: s.ID, today: policy.Compile(doc, now), disk: disk{}, decisive: map[string]bool{},
		seen: map[string]bool{}, uses: map[use]*usage{}, whole: map[int]bool{}, contested: map[string]bool{},
	}
	h.rules = slices.DeleteFunc(slices.Clone(doc.Permissions[s.ID]), func(r statefs.Rule) bool { return r.Expired(now) })
	if s.Type == statefs.Stdio {
		h.resolve = h.disk.resolve
	}
	for _, r := range slices.Concat(h.rules, doc.Denials[s.ID]) {
		for _, p := range r.Policies {
			h.decisive[topLevel(p.Arg)] = true
		}
		for _, name := range r.Required {
			h.decisive[topLevel(name)] = true
		}
	}
	return h
}

func topLevel(name string) string {
	top, _, _ := strings.Cut(name, ".")
	return strings.ToLower(top)
}

// Add takes in a call that was allowed.
func (h *History) Add(e audit.Entry) {
	args, unknown := e.Arguments(func(name string, nested bool) bool { return nested || h.decisive[topLevel(name)] || namesPath(name) })
	text := string(args.Value())
	key := strings.Join(append([]string{e.Kind, e.Tool, text}, unknown...), "\x00")
	if h.seen[key] {
		return
	}
	h.seen[key] = true
	switch e.Kind {
	case "", string(statefs.KindTool):
		h.addTool(e.Tool, args, key[len(e.Kind)+len(e.Tool)+2:][:len(text)], unknown)
	default: // only tools are narrowed; another rule stays whole if it was of any use
		for i, r := range h.rules {
			if r.About() != statefs.KindTool && (policy.NameGlob(r).Match(e.Tool) || e.Kind == "completion" && r.About() == statefs.KindResource) {
				h.whole[i] = true
			}
		}
	}
}

// addTool credits a call to the longest-lived rule that allows it. If the log
// has cut or masked an argument, it credits every rule that may have.
func (h *History) addTool(tool string, args policy.Arguments, text string, unknown []string) {
	var credited []statefs.Rule
	candidates := 0
	for _, f := range h.today.Select(h.serverID, statefs.KindTool, tool).Explain(args, h.resolve) {
		arg, _ := f.Obstacle()
		switch {
		case f.Deny && f.Matches:
			return
		case f.Deny:
			continue
		case f.Matches || arg != "" && unknown != nil && (slices.Contains(unknown, audit.MoreArgs) || slices.ContainsFunc(unknown, func(name string) bool { return topLevel(name) == topLevel(arg) })):
			credited = append(credited, f.Rule)
		}
		candidates++
	}
	h.contested[tool] = candidates > 1
	if len(credited) > 1 && unknown == nil {
		credited = []statefs.Rule{slices.MaxFunc(credited, func(a, b statefs.Rule) int { return end(a).Compare(end(b)) })}
	}
	for _, r := range credited {
		at := use{slices.IndexFunc(h.rules, func(own statefs.Rule) bool { return isCopy(own, r) }), tool}
		if h.uses[at] == nil {
			h.uses[at] = new(usage)
		}
		u := h.uses[at]
		u.add(args, unknown, func(path string) bool { return h.resolve != nil && h.disk.isDir(path) })
		u.replay = append(u.replay, text)
	}
}

func end(r statefs.Rule) time.Time {
	if r.ExpiresAt == nil {
		return time.Unix(1<<40, 0)
	}
	return r.Expiry()
}

func isCopy(a, b statefs.Rule) bool {
	return a.Kind == b.Kind && a.Name == b.Name && slices.Equal(a.Policies, b.Policies) && slices.Equal(a.Required, b.Required) &&
		a.ExpiresAt == b.ExpiresAt && a.Limit == b.Limit && a.Ask == b.Ask
}

// Suggest returns the tightest rules that it can vouch for, and those of today's that they replace or drop.
func (h *History) Suggest() (rules, givenUp []statefs.Rule) {
	uses := slices.SortedFunc(maps.Keys(h.uses), func(a, b use) int {
		return cmp.Or(strings.Compare(a.tool, b.tool), a.rule-b.rule)
	})
	narrowed := map[use][]statefs.Rule{}
	for _, at := range uses {
		narrowed[at] = h.narrow(at)
		// Splitting a limit would multiply it, and narrowing a rule that holds
		// calls back would free those that another rule allows.
		shared := slices.ContainsFunc(uses, func(other use) bool { return other.rule == at.rule && other != at })
		if h.rules[at.rule].Limit != nil && shared || h.contested[at.tool] && slices.ContainsFunc(h.rules, func(r statefs.Rule) bool { return holdsTool(r, at.tool) }) {
			h.keepHolds(at.tool)
			h.whole[at.rule] = h.whole[at.rule] || h.rules[at.rule].Holds()
		}
	}
	for clash := 0; clash >= 0; {
		if rules, clash = h.assemble(uses, narrowed); clash >= 0 {
			h.whole[clash] = true
		}
	}
	givenUp = slices.DeleteFunc(slices.Clone(h.rules), func(r statefs.Rule) bool { return slices.ContainsFunc(rules, r.Same) })
	return rules, givenUp
}

func holdsTool(r statefs.Rule, tool string) bool {
	return r.Holds() && r.About() == statefs.KindTool && glob.Compile(r.Name, glob.Flat|glob.FoldCase).Match(tool)
}

func (h *History) keepHolds(tool string) {
	for i, r := range h.rules {
		h.whole[i] = h.whole[i] || holdsTool(r, tool)
	}
}

// assemble lists the rules. Two with one identity cannot both be granted, so it
// may instead return the index of a rule that has to stay whole; otherwise -1.
func (h *History) assemble(uses []use, narrowed map[use][]statefs.Rule) (rules []statefs.Rule, clash int) {
	wholeKinds := map[statefs.Kind]bool{}
	for i, r := range h.rules {
		wholeKinds[r.About()] = wholeKinds[r.About()] || h.whole[i]
	}
	used := len(uses) > 0 || slices.Contains(slices.Collect(maps.Values(h.whole)), true)
	for i, r := range h.rules {
		// A whole rule reaches beyond the log, where any limit or approval may
		// apply. Requests for input are not in the log at all.
		if h.whole[i] = h.whole[i] || r.Holds() && wholeKinds[r.About()] || used && r.About() == statefs.KindInput; h.whole[i] {
			rules = append(rules, r)
		}
	}
	for _, at := range uses {
		for _, r := range narrowed[at] {
			switch twin := slices.IndexFunc(rules, r.Same); {
			case h.whole[at.rule], twin >= 0 && isCopy(rules[twin], r):
			case twin >= 0:
				return nil, at.rule
			default:
				rules = append(rules, r)
			}
		}
	}
	return rules, -1
}

// narrow returns the rules for one use, with folders if every call still passes them.
func (h *History) narrow(at use) []statefs.Rule {
	r := h.rules[at.rule]
	r.Name = glob.Quote(at.tool)
	rules := h.uses[at].narrow(r, h.resolve)
	if rules == nil || r.Limit != nil && len(rules) > 1 {
		return []statefs.Rule{r}
	}
	selection := policy.Compile(&statefs.Policy{Permissions: statefs.Rules{h.serverID: rules}}, time.Time{}).Select(h.serverID, statefs.KindTool, at.tool)
	for _, text := range h.uses[at].replay {
		if args, _ := policy.ParseArguments([]byte(text)); !selection.Decide(args, h.resolve).Allowed {
			return []statefs.Rule{r}
		}
	}
	return rules
}
