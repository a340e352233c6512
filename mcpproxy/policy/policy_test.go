package policy

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/statefs"
)

const server = "srv_0123456789abcdef"

// grant returns a rule whose policies are written as after --args.
func grant(name string, args ...string) statefs.Rule {
	r := statefs.Rule{Name: name}
	for _, arg := range args {
		p := statefs.ArgPolicy{Match: statefs.Glob}
		p.Arg, p.Pattern, _ = strings.Cut(arg, "=")
		if pattern, ok := strings.CutPrefix(p.Pattern, "re:"); ok {
			p.Match, p.Pattern = statefs.Regex, pattern
		}
		r.Policies = append(r.Policies, p)
	}
	return r
}

func compile(rules ...statefs.Rule) *Policy {
	return Compile(&statefs.Policy{Permissions: statefs.Rules{server: rules}}, time.Now())
}

func decide(p *Policy, args string, resolve Resolver) Verdict {
	return p.Select(server, statefs.KindTool, "t").Decide(wire.Value(args).Object(), resolve)
}

// expect checks that a rule allows args if want is none, and else denies them for that fault.
func expect(t *testing.T, r statefs.Rule, args string, resolve Resolver, want fault) {
	t.Helper()
	reason := ""
	if want != none {
		reason = failure{r.Policies[0], want}.String()
	}
	if got := decide(compile(r), args, resolve); got.Allowed != (want == none) || got.Reason != reason {
		t.Errorf("%v on %.60s: %+v, want %q", r.Policies, args, got, want)
	}
}

func TestArguments(t *testing.T) {
	half := `"` + strings.Repeat("a", maxArgumentSize/2)
	for policy, cases := range map[string]map[string]fault{
		"path=/p/**": {
			`{}`: none, `{"path":null}`: none, `{"path":[]}`: none, `{"paths":"/q"}`: none,
			`{"path":"\u002fp\/a"}`: none, `{"path":["/p/a",["/p/b"]]}`: none,
			`{"p\u0061th":"/q"}`: mismatch, `{"path":""}`: mismatch, `{"path":"/p/\u0000"}`: mismatch,
			`{"path":["/p/a",["/q"]]}`: mismatch, `{"path":"/p/\u002e./q"}`: climbs,
			`{"path":["/p/a",null]}`: wrongShape, `{"path":{}}`: wrongShape,
			`{"Path":"/p/a"}`: otherCase, `{"PATH":null,"path":"/p/a"}`: otherCase,
			`{"path":"/p/\ud800"}`: badUnicode,
		},
		"o.id=a": {
			`{"o":{"id":"a"},"o.id":"a"}`: none, `{"o":[{"id":["a"]},{}]}`: none, `{"o":null,"id":"b"}`: none,
			`{"o":{"id":"a"},"o.id":"b"}`: mismatch, `{"o":{"id":"b"},"o.id":"a"}`: mismatch, `{"o":[{"id":"a"},{"id":"b"}]}`: mismatch,
			`{"o":"a"}`: wrongShape, `{"o":[1]}`: wrongShape, `{"o":[null]}`: wrongShape,
			`{"O":{"id":"a"}}`: otherCase, `{"o":{"ıd":"a"}}`: otherCase,
		},
		"a.b.c=x":            {`{"a.b":{"c":"y"}}`: mismatch, `{"a":{"b.c":"y"}}`: mismatch, `{"a":{"b":{"c":"x"}}}`: none},
		"n=9007199254740993": {`{"n":9007199254740993}`: none, `{"n":9007199254740992}`: mismatch, `{"n":9007199254740993.0}`: mismatch},
		"force=false":        {`{"force":false}`: none, `{"force":true}`: mismatch, `{"force":0}`: mismatch},
		"s=*":                {`{"s":[` + half + `",` + half + `"]}`: none, `{"s":[` + half + `",` + half + `a"]}`: tooLong},
		"q=re:SELECT|SHOW":   {`{"q":"SHOW x; y"}`: none, `{"q":"x; SHOW"}`: mismatch, `{"q":{}}`: wrongShape},
		`q=re:.*\.txt$`:      {`{"q":"a.txt\u0000.txt"}`: none, `{"q":"secret\u0000.txt"}`: mismatch, `{"q":"a.txt\u0000x"}`: mismatch},
		"q=re:(?m)^a$":       {`{"q":"a\nb"}`: none, `{"q":"b\na"}`: mismatch},
		`q=re:\Qa.(`:         {`{"q":"a.(b"}`: none, `{"q":"ab("}`: mismatch},
	} {
		for args, want := range cases {
			expect(t, grant("t", policy), args, nil, want)
		}
	}
}

func TestSelect(t *testing.T) {
	p := compile(grant("read*"), statefs.Rule{Kind: statefs.KindResource, Name: "file:///p/*"})
	for _, c := range []struct {
		policy *Policy
		server string
		kind   statefs.Kind
		name   string
		want   bool
	}{
		{p, server, statefs.KindTool, "read/../a", true},
		{p, server, statefs.KindTool, "READ", false},
		{p, server, statefs.KindPrompt, "read", false},
		{p, "srv_ffffffffffffffff", statefs.KindTool, "read", false},
		{p, server, statefs.KindResource, "file:///p/a", true},
		{p, server, statefs.KindResource, "file:///p/a/b", false},
		{p, server, statefs.KindResource, "file:///p/%2e%2e", false},
		{&Policy{}, server, statefs.KindTool, "read", false},
	} {
		if s := c.policy.Select(c.server, c.kind, c.name); s.Visible() != c.want || s.Decide(nil, nil).Allowed != c.want {
			t.Errorf("the %s %q on %s: want %v", c.kind, c.name, c.server, c.want)
		}
	}
	if !p.Grants(server, statefs.KindPrompt, statefs.KindResource) || p.Grants(server, statefs.KindPrompt) {
		t.Error("Grants does not tell kinds apart")
	}
}

func TestRulesAddUpInAnyOrder(t *testing.T) {
	rules := []statefs.Rule{grant("t", "a=1", "b=1"), grant("*", "a=2"), grant("other")}
	for range 2 {
		for args, want := range map[string]bool{`{"a":1,"b":1}`: true, `{"a":2,"b":2}`: true, `{"a":1,"b":2}`: false, `{"a":3,"b":1}`: false} {
			if got := decide(compile(rules...), args, nil); got.Allowed != want {
				t.Errorf("%v on %s: %+v", rules, args, got)
			}
		}
		slices.Reverse(rules)
	}
}

func TestBrokenRuleAllowsNothing(t *testing.T) {
	for _, pattern := range []string{"(?=a)", "a)|(b", "a{1001}"} {
		broken := grant("t", "q=re:"+pattern)
		p := compile(broken, grant("other"))
		if Check(broken) == nil || len(p.Problems) != 1 || decide(p, `{}`, nil).Allowed || !slices.Equal(p.Patterns(server, statefs.KindTool), []string{"other"}) {
			t.Errorf("%s: problems %v", pattern, p.Problems)
		}
	}
}

func TestReason(t *testing.T) {
	rules := []statefs.Rule{grant("t", "a=/p/**"), grant("*", "a=/p/**"), grant("t", "a=re:x"), grant("hidden", "a=y")}
	const want = `the argument "a" must match /p/** (it has a ".." segment); or the argument "a" must match the regular expression x`
	if got := decide(compile(rules...), `{"a":"/p/.."}`, nil).Reason; got != want {
		t.Errorf("got %s", got)
	}
	for i := range 2 * maxReasons {
		rules = append(rules, grant("t", fmt.Sprint("a=", i)))
	}
	if got := decide(compile(rules...), `{"a":"z"}`, nil).Reason; strings.Count(got, "must match") != maxReasons {
		t.Errorf("got %s", got)
	}
}

func resolveLinks(path string) (string, error) {
	if strings.Contains(path, "loop") {
		return "", errors.New("too many links")
	}
	return strings.NewReplacer("/p/in", "/p/a", "/p/out", "/q", "/alias/out", "/q", "/alias", "/real[1]").Replace(path), nil
}

func TestLinks(t *testing.T) {
	for _, c := range []struct {
		pattern, resolved, path string
		resolve                 Resolver
		want                    fault
	}{
		{"/p/**", "", "/p/in/x", resolveLinks, none},
		{"/p/**", "", "/p/out/x", resolveLinks, leavesByLink},
		{"/p/**", "", "/p/loop", resolveLinks, unresolved},
		{"/p/out", "", "/p/out", resolveLinks, leavesByLink},
		{"/p/**", "", "/p/out/x", nil, none},
		{"p/**", "", "p/loop", resolveLinks, none},
		{"re:/p/", "", "/p/loop", resolveLinks, none},
		{"/alias/**", "", "/alias/x", resolveLinks, leavesByLink}, // planted after the grant
		{"/alias/**", "/real[[]1]/**", "/alias/x", resolveLinks, none},
		{"/alias/**", "/real[[]1]/**", "/alias/out", resolveLinks, leavesByLink},
		{"/alias/**", "/real[[]1]/**", "/real[1]/x", resolveLinks, mismatch},
	} {
		r := grant("t", "path="+c.pattern)
		r.Policies[0].Resolved = c.resolved
		expect(t, r, `{"path":"`+c.path+`"}`, c.resolve, c.want)
	}
}

func TestResolvedPattern(t *testing.T) {
	for pattern, want := range map[string]string{
		"/alias/*/x": "/real[[]1]/*/x", "/alias/x": "/real[[]1]/x",
		"/p/**": "", "/alias*": "", "x/alias/*": "", "/loop/*": "", "re:/alias/x": "",
	} {
		if got := ResolvedPattern(grant("t", "path="+pattern).Policies[0], resolveLinks); got != want {
			t.Errorf("%s: %q, want %q", pattern, got, want)
		}
	}
}

func TestPathsAreSpelledAsOnThisSystem(t *testing.T) {
	if got := decide(compile(grant("t", "path=/p/*")), `{"path":"\\P\\a"}`, nil); got.Allowed != (runtime.GOOS == "windows") {
		t.Errorf("got %+v", got)
	}
}
