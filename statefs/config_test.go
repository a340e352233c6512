package statefs

import (
	"strings"
	"testing"
	"time"
)

func TestChecks(t *testing.T) {
	for _, c := range []struct {
		check     func(string) error
		good, bad []string
	}{
		{CheckName,
			[]string{"a", "_a.B-9", "srv", strings.Repeat("a", 64)},
			[]string{"", "9a", "-a", ".a", "a/b", "a b", "a\n", "é", "srv_a", NewAgentID(), strings.Repeat("a", 65)}},
		{CheckURL,
			[]string{"https://example.com", "http://[::1]:65535/mcp"},
			[]string{"", "example.com/mcp", "ftp://example.com", "http://:80", "http://a:0", "http://a:65536", "http://u:hunter2@a/\n"}},
	} {
		for _, text := range c.good {
			must(t, c.check(text))
		}
		for _, text := range c.bad {
			if err := c.check(text); err == nil || says(err, "hunter2") {
				t.Errorf("%q: %v", text, err)
			}
		}
	}
}

func TestNewIDs(t *testing.T) {
	if s, a := NewServerID(), NewAgentID(); !isID(s, "srv_") || !isID(a, "agt_") || s == NewServerID() {
		t.Errorf("got %s and %s", s, a)
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "2m": 2 * time.Minute, "1h": time.Hour, "7d": 7 * 24 * time.Hour,
		"": 0, "s": 0, "5": 0, "0s": 0, "-1s": 0, "1.5h": 0, "1h30m": 0, "5ms": 0, "106752d": 0,
	} {
		if got, err := ParseDuration(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
	if unset, set := (Server{}).Silence(), (Server{Timeout: "1s"}).Silence(); unset != 10*time.Minute || set != time.Second {
		t.Errorf("Silence is %v and %v", unset, set)
	}
}

func TestRuleIdentity(t *testing.T) {
	a, b := ArgPolicy{Arg: "a", Match: Glob, Pattern: "1"}, ArgPolicy{Arg: "b", Match: Glob, Pattern: "1"}
	rule := func(kind Kind, name string, policies ...ArgPolicy) Rule {
		return Rule{Kind: kind, Name: name, Policies: policies}
	}
	base := rule("", "t", a, b)
	if !base.Same(rule(KindTool, "t", b, ArgPolicy{"a", Glob, "1", "resolved"})) {
		t.Error("order, the default kind or a resolved pattern made another rule")
	}
	for _, other := range []Rule{
		rule(KindPrompt, "t", a, b), rule("", "u", a, b), rule("", "t", a),
		rule("", "t", a, ArgPolicy{"b", Regex, "1", ""}), rule("", "t", a, ArgPolicy{"b", Glob, "2", ""}),
	} {
		if base.Same(other) || other.Same(base) {
			t.Errorf("%+v is taken for %+v", other, base)
		}
	}
}
