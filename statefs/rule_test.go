package statefs

import (
	"strings"
	"testing"
	"time"
)

func TestBadControlsAreRefused(t *testing.T) {
	sample := contents("testdata/schema3/" + policyFile(sampleAgent))
	for _, e := range []struct{ old, new, refusal string }{
		{`"2027-01-02T15:04:05.000Z"`, `"tomorrow"`, `"expires_at" must be a time`},
		{`"2027-01-02T15:04:05.000Z"`, `""`, `"expires_at" must be a time`},
		{`"calls": 10`, `"calls": 0`, "a limit is 1 to"},
		{`"calls": 10`, `"calls": 1000001`, "a limit is 1 to"},
		{`"min"`, `"week"`, "a limit is 1 to"},
		{`"required": [`, `"required": ["",`, `a name in "required" is empty`},
		{`"name": "elicitation"`, `"name": "elicitation", "ask": true`, "an input rule cannot"},
		{`"name": "*"`, `"name": "*", "ask": true`, "a deny rule cannot"},
		{`"name": "*"`, `"name": "*", "required": ["a"]`, "a deny rule cannot"},
		{`"name": "*"`, `"name": ""`, "would forbid nothing"},
		{`"denials"`, `"denies"`, "unknown key"},
	} {
		if _, err := ParsePolicy([]byte(strings.Replace(sample, e.old, e.new, 1))); !says(err, e.refusal) {
			t.Errorf("%s: %v, want %s", e.new, err, e.refusal)
		}
	}
}

func TestIdentityLeavesOutControlsAndOrder(t *testing.T) {
	a, b := ArgPolicy{Arg: "a", Match: Glob, Pattern: "x"}, ArgPolicy{Arg: "b", Match: Glob, Pattern: "x"}
	r := Rule{Name: "t", Policies: []ArgPolicy{a, b}}
	same := Rule{Kind: KindTool, Name: "t", Policies: []ArgPolicy{b, a}, Ask: true, Required: []string{"a"}}
	if same.ExpireAt(time.Now()); !r.Same(same) {
		t.Errorf("%s is not %s", r.Identity(), same.Identity())
	}
	for _, other := range []Rule{
		{Name: "u", Policies: r.Policies}, {Kind: KindPrompt, Name: "t", Policies: r.Policies}, {Name: "t", Policies: []ArgPolicy{a}},
		{Name: "t", Policies: []ArgPolicy{a, {Arg: "b", Match: Regex, Pattern: "x"}}},
	} {
		if r.Same(other) {
			t.Errorf("%+v is taken for %+v", other, r)
		}
	}
}
