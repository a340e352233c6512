package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/steerholm/holm/statefs"
)

// denying returns a policy that allows every tool and resource, but for the rules.
func denying(rules ...statefs.Rule) *Policy {
	all := []statefs.Rule{grant("*"), {Kind: statefs.KindResource, Name: "**"}}
	return Compile(&statefs.Policy{Permissions: statefs.Rules{server: all}, Denials: statefs.Rules{server: rules}}, time.Now())
}

func TestDenyArguments(t *testing.T) {
	long := `{"s":"` + strings.Repeat("a", maxArgumentSize+1) + `"}`
	for policy, c := range map[string]struct{ fires, passes []string }{
		"s=x": {
			[]string{`{"s":"x"}`, `{"s":"\u0078"}`, `{"s":"X"}`, `{"s":"%78"}`, `{"s":["a",["x"]]}`, `{"s":{}}`, `{"s":[{}]}`, long,
				`{"s":"a\u0000"}`, `{"s":"a/../b"}`, `{"s":"\ud800"}`, `{"S":"a"}`, `{"s":"a","S":"a"}`},
			[]string{`{}`, `{"s":null}`, `{"s":[]}`, `{"s":["a",null]}`, `{"s":"xy"}`, `{"s":""}`, `{"s":1}`, `{"t":"x"}`},
		},
		"o.s=x": {
			[]string{`{"o.s":"x"}`, `{"o":{"s":"x"}}`, `{"o":[{"s":"a"},{"s":"x"}]}`, `{"o":"a"}`, `{"O":{"s":"a"}}`},
			[]string{`{"o":{"s":"a"}}`, `{"o":{}}`, `{"o":[null]}`, `{"s":"x"}`},
		},
		"force=true": {[]string{`{"force":true}`, `{"force":"True"}`}, []string{`{"force":false}`}},
		"n=1":        {[]string{`{"n":1}`, `{"n":1.0}`, `{"n":10e-1}`, `{"n":1.00000000000000000001}`, `{"n":1e999}`}, []string{`{"n":10}`, `{"n":-1}`, `{"n":1.5}`}},
		"n=0":        {[]string{`{"n":-0.0}`}, nil},
		"n=2.50":     {[]string{`{"n":2.5}`}, nil},
		"n=re:^100$": {[]string{`{"n":1e2}`}, []string{`{"n":1e3}`}},
		"n=9007199254740993": {
			[]string{`{"n":9007199254740993.0}`, `{"n":9.007199254740993e15}`}, []string{`{"n":9007199254740992}`},
		},
		"path=/q/**": {
			[]string{`{"path":"/Q/k"}`, `{"path":"//q/./k"}`, `{"path":"/%71/k"}`, `{"path":"q/k"}`, `{"path":"~/k"}`,
				`{"path":"/p/out/k"}`, `{"path":"/p/loop"}`},
			[]string{`{"path":"/p/in/k"}`, `{"path":"/qq"}`},
		},
		"path=/alias/**":      {[]string{`{"path":"/real[1]/k"}`}, []string{`{"path":"/real1/k"}`}},
		"path=/q/k/":          {[]string{`{"path":"/q/k"}`}, nil},
		"path=*.pem":          {[]string{`{"path":"/p/a/k.PEM"}`, `{"path":"/p/k.pem/"}`}, []string{`{"path":"/p/k.pem.txt"}`}},
		"path=/p/*.pem":       {nil, []string{`{"path":"/p/a/k.pem"}`}},
		"url=https://h/admin": {[]string{`{"url":"https://H/admin?x"}`, `{"url":"https://h//admin/#x"}`}, []string{`{"url":"https://h/admins"}`}},
		"q=re:DROP":           {[]string{`{"q":"SELECT 1;\nDROP x"}`, `{"q":{}}`}, []string{`{"q":"drop"}`, `{"q":"a/../b"}`}},
		"q=re:^rm$":           {[]string{`{"q":"rm\u0000x"}`}, []string{`{"q":"ls\u0000x"}`}},
		"q=re:(":              {[]string{`{"q":"a"}`}, []string{`{}`}},
	} {
		p := denying(grant("t", policy))
		for fires, all := range map[bool][]string{true: c.fires, false: c.passes} {
			for _, args := range all {
				if got := decide(p, args, resolveLinks); got.Allowed == fires {
					t.Errorf("%s on %.60s: %+v", policy, args, got)
				}
			}
		}
	}
}

func TestDenyNeedsAllItsPolicies(t *testing.T) {
	p := denying(grant("t", "a=1", "b=1"))
	for args, want := range map[string]bool{`{"a":1,"b":1}`: false, `{"a":1,"b":{}}`: false, `{"a":1,"b":2}`: true, `{"a":1}`: true} {
		if got := decide(p, args, nil); got.Allowed != want || !want && !strings.Contains(got.Reason, `"a" matches`) {
			t.Errorf("%s: %+v", args, got)
		}
	}
}

func TestDenyRemembersWhereALinkLed(t *testing.T) {
	r := grant("t", "path=/moved/**")
	r.Policies[0].Resolved = "/was/**"
	if decide(denying(r), `{"path":"/was/k"}`, resolveLinks).Allowed {
		t.Error("the resolved pattern is not read")
	}
}

func TestWhatIsDeniedOutrightIsNotVisible(t *testing.T) {
	p := denying(grant("write*"), grant("read", "a=1"), statefs.Rule{Kind: statefs.KindResource, Name: "file:///q/**"})
	for kind, names := range map[statefs.Kind]map[string]bool{
		statefs.KindTool:     {"write_file": false, "WRITE": false, "read": true},
		statefs.KindResource: {"file:///q/k": false, "file:///Q//k": false, "file:///%71/k": false, "file:///p/k": true, "write": true},
	} {
		for name, want := range names {
			if s := p.Select(server, kind, name); s.Visible() != want || s.Decide(nil, nil).Allowed != want {
				t.Errorf("the %s %s: want %v", kind, name, want)
			}
		}
	}
}
