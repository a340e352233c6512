package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/steerholm/holm/cli/internal/author"
	"github.com/steerholm/holm/cli/internal/flags"
	"github.com/steerholm/holm/mcpproxy"
	"github.com/steerholm/holm/mcpproxy/catalog"
	"github.com/steerholm/holm/mcpproxy/policy"
	"github.com/steerholm/holm/statefs"
)

var argumentsFlag = flags.Flag{Name: "arguments", Value: "JSON", Help: "the arguments as a JSON object, to which ARG=VALUE adds"}

var explain = &command{
	name: "explain", operands: "AGENT SERVER TOOL [ARG=VALUE...]",
	summary: "say whether a call would be allowed, and why",
	details: "It calls nothing and needs no daemon. It exits with 3 if the call would be denied.",
	flags:   []flags.Flag{argumentsFlag, jsonFlag},
	example: "holm explain my-agent files read_text_file path=/home/user/.ssh/id_ed25519",
	run: func(in *invocation) error {
		s, h, err := in.readParties()
		if err != nil {
			return err
		}
		known, tool := catalog.LoadTrusted(in.dir, s), in.Operands[2]
		if known.Find(catalog.Tools, tool) == nil {
			tool = strings.TrimPrefix(tool, s.Name+"__")
		}
		args, err := in.arguments(in.Operands[3:], takesText(known.Find(catalog.Tools, tool)))
		if err != nil {
			return err
		}
		e := in.explainCall(s, h.policy, known, tool, args)
		if in.Has("json") {
			err = printJSON(e)
		} else {
			e.print()
		}
		if err == nil && !e.Allowed {
			return errNo
		}
		return err
	},
}

// takesText reports whether a tool's schema says that an argument is one string.
func takesText(tool *catalog.Item) func(name string) bool {
	return func(name string) bool {
		return tool != nil && tool.Definition(statefs.Modern).Get("inputSchema", "properties", name, "type").Is("string")
	}
}

// arguments joins --arguments and the words ARG=VALUE. A value that is JSON,
// such as 5 or ["a"], is taken as that, unless the argument is known to be text.
func (in *invocation) arguments(words []string, isText func(name string) bool) (policy.Arguments, error) {
	args, err := policy.ParseArguments([]byte(cmp.Or(in.Get(argumentsFlag.Name), "{}")))
	if err != nil {
		return nil, usagef("--arguments: %v", err)
	}
	for _, word := range words {
		name, value, found := strings.Cut(word, "=")
		if !found || name == "" {
			return nil, usagef("an argument is written ARG=VALUE").withHint("for example: %s", in.command.firstExample())
		}
		key, _ := json.Marshal(name)
		text := []byte(value)
		if isText(name) || !json.Valid(text) {
			text, _ = json.Marshal(value)
		}
		member, err := policy.ParseArguments(fmt.Appendf(nil, "{%s:%s}", key, text))
		if err != nil {
			return nil, usagef("the argument %q: %v", name, err)
		}
		if args.Get(name) != nil {
			return nil, usagef("the argument %q is given twice", name)
		}
		args = append(args, member...)
	}
	return args, nil
}

// An explanation is a verdict as --json shows it.
type explanation struct {
	Decision string          `json:"decision"` // allowed or denied
	Allowed  bool            `json:"allowed"`
	Reason   string          `json:"reason,omitempty"`
	Ask      bool            `json:"ask"`
	Limits   []statefs.Limit `json:"limits"`
	Rules    []ruleOutcome   `json:"rules"`
}

type ruleOutcome struct {
	Rule    statefs.Rule `json:"rule"`
	Deny    bool         `json:"deny"`
	Matches bool         `json:"matches"`
	Why     string       `json:"why"`
}

func (in *invocation) explainCall(s statefs.Server, doc *statefs.Policy, known *catalog.Catalog, tool string, args policy.Arguments) explanation {
	now := time.Now()
	rules := policy.Compile(doc, now).Select(s.ID, statefs.KindTool, tool)
	verdict := mcpproxy.NewJudge(in.dir, s).Decide(rules, args)
	switch item := known.Find(catalog.Tools, tool); {
	case known == nil || !verdict.Allowed:
	case item == nil:
		verdict = policy.Verdict{Reason: "the rules allow it, but the server has listed no such tool"}
	case item.Withheld():
		verdict = policy.Verdict{Reason: "the rules allow it, but it is withheld, because " + item.Problem}
	}
	e := explanation{Decision: "denied", Allowed: verdict.Allowed, Reason: verdict.Reason, Ask: verdict.Ask, Limits: []statefs.Limit{}, Rules: []ruleOutcome{}}
	if e.Allowed {
		e.Decision = "allowed"
	}
	for _, l := range verdict.Limits {
		e.Limits = append(e.Limits, l.Limit)
	}
	findings := rules.Explain(args, mcpproxy.Resolver(s))
	for _, deny := range []bool{true, false} {
		for index, r := range rulesOf(doc, deny)[s.ID] {
			var finding *policy.Finding
			if i := slices.IndexFunc(findings, func(f policy.Finding) bool { return f.Deny == deny && f.Index == index }); i >= 0 {
				finding = &findings[i]
			}
			if r.About() == statefs.KindTool {
				e.Rules = append(e.Rules, ruleOutcome{r, deny, finding != nil && finding.Matches, bearing(r, finding, now)})
			}
		}
	}
	return e
}

const otherName = "its pattern does not match the tool's name"

// bearing says what a rule makes of a call. f is nil if it was not put to the test.
func bearing(r statefs.Rule, f *policy.Finding, now time.Time) string {
	switch {
	case r.Expired(now):
		return "it has expired"
	case f == nil && policy.Check(r) != nil:
		return policy.Check(r).Error()
	case f == nil:
		return otherName
	case f.Deny && f.Matches:
		return "it fires"
	case f.Deny:
		return "the arguments do not fire it"
	case f.Matches:
		return "it matches"
	}
	_, why := f.Obstacle()
	if why = cmp.Or(why, otherName); f.Holds {
		why += "; but the call could be taken for one that it covers, so its limit or approval applies"
	}
	return why
}

func (e explanation) print() {
	var conditions []string
	for _, l := range e.Limits {
		conditions = append(conditions, "within the limit of "+l.String())
	}
	if e.Ask {
		conditions = append(conditions, "once you approve it")
	}
	if e.Allowed {
		printf("%s\n", strings.Join(append([]string{"allowed"}, conditions...), ", "))
	} else {
		printf("denied: %s\n", e.Reason)
	}
	if len(e.Rules) == 0 {
		printf("\nThe agent has no rule for this server's tools.\n")
	}
	var others []string
	for _, matches := range []bool{true, false} {
		for _, o := range e.Rules {
			switch {
			case o.Matches != matches:
			case o.Why == otherName:
				others = append(others, quote(o.Rule.Name))
			default:
				printf("\n  %s %s\n    %s\n", ruleVerb(o.Deny), author.Describe(o.Rule), o.Why)
			}
		}
	}
	if others != nil {
		printf("\nThe other rules' patterns do not match the tool's name: %s\n", strings.Join(slices.Compact(slices.Sorted(slices.Values(others))), ", "))
	}
}

func ruleVerb(deny bool) string {
	if deny {
		return "deny"
	}
	return "grant"
}
