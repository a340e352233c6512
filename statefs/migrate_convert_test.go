package statefs

import (
	"fmt"
	"strings"
	"testing"
)

func oldPolicyText(keyedBy, agent, server, rule string) string {
	return fmt.Sprintf(`{%q: %q, "permissions": {%q: [%s]}}`, keyedBy, agent, server, rule)
}

// lookalikes has a server and an agent whose names are the ids of others.
const lookalikes = `{
	"servers": {
		"real": {"name": "real", "id": "` + sampleServer + `", "server_type": "http", "url": "http://a"},
		"` + sampleServer + `": {"name": "` + sampleServer + `", "server_type": "http", "url": "http://b"}},
	"agents": {
		"real": {"name": "real", "id": "` + sampleAgent + `"}, "` + sampleAgent + `": {"name": "` + sampleAgent + `"},
		"agt_ffffffffffffffff": {"name": "agt_ffffffffffffffff"},
		"team/a": {"name": "team/a"}, "./dot": {"name": "./dot"}, "": {"name": ""}, "../out": {"name": "../out"}}}`

func TestOldNamesMayBeAnything(t *testing.T) {
	named := func(agent, server, tool string) string {
		return oldPolicyText("agent_name", agent, server, `{"name": "`+tool+`"}`)
	}
	location := stateOf(t, documents{
		configFile:              "\uFEFF" + strings.ReplaceAll(lookalikes, "\n", "\r\n"),
		"policies/real.json":    "\uFEFF" + named("real", sampleServer, "one"),
		policyFile(sampleAgent): named(sampleAgent, "real", "two"),
		"policies/team/a.json":  named("team/a", "real", "three"),
		"policies/dot.json":     named("./dot", "real", "four"),
		"policies/.json":        named("", "real", "five"),
		"out.json":              named("../out", "real", "six"),
	})
	m, err := migrate(location, nil)
	must(t, err)
	want := " > real > five\n./dot > real > four\n" + sampleAgent + " > real > two\nreal > " + sampleServer + " > one\nteam/a > real > three"
	if got := grants(t, location); got != want || len(m.SetAside) != 1 || m.SetAside[0].File != "out.json" || !tree(t, location).has("out.json") {
		t.Errorf("set aside %v, and grants:\n%s", m.SetAside, got)
	}
}

func TestDoubtfulPoliciesGrantNothing(t *testing.T) {
	const all = `{"name": "*"}`
	byName := func(agent, rule string) string { return oldPolicyText("agent_name", agent, "real", rule) }
	byID := func(agent string) string { return oldPolicyText("agent_id", agent, sampleServer, all) }
	for _, c := range []struct{ schema, file, text, cause string }{
		{"0", "gone.json", byName("gone", all), "not in config.json"},
		{"0", "real.json", byName("team/a", all), "same agent"},
		{"0", "real.json.bak", byName("real", all), "same agent"},
		{"0", "real.json", `{"agent_id": "agt_ffffffffffffffff",` + byName("real", all)[1:], "same agent"},
		{"0", "real.json", `{"permissions": {"real": [` + all + `]}}`, "whose it is"},
		{"0", "real.json", "", "not valid JSON"},
		{"0", "real.json", byName("real", `{"name": "*", "polices": []}`), `unknown key "polices"`},
		{"0", "real.json", byName("real", `{"name": "sampling", "kind": "input"}`), `unknown key "kind"`},
		{"0", "real.json", byName("real", `{"name": "*", "policies": [{"arg_name": "a", "pattern": "/a", "resolved_pattern": "/**"}]}`), "unknown key"},
		{"0", "real.json", byName("real", `{"name": "*", "policies": [{"arg_name": "a", "pattern": "b", "match_type": "exact"}]}`), "match_type"},
		{"1", "real.json", byName("real", all), "whose it is"},
		{"1", "real.json", byID("real"), "not in config.json"},
		{"2", "agt_ffffffffffffffff.json", byID("agt_ffffffffffffffff"), "not in config.json"},
		{"2", "agt_ffffffffffffffff.json", byID(sampleAgent), "same agent"},
	} {
		earlier := unmigratedDir + "/" + c.file
		location := stateOf(t, documents{schemaFile: c.schema, configFile: lookalikes, "policies/" + c.file: c.text, earlier: "kept"})
		m, err := migrate(location, nil)
		must(t, err)
		after := tree(t, location)
		if got := grants(t, location); got != "" || !says(m.SetAside[0].Cause, c.cause) || after.has("policies/"+c.file) ||
			after[earlier] != "kept" || !after.has(earlier+".2") || after[earlier+".2"] != c.text {
			t.Errorf("%+v: set aside %v, leaving %v and granting %q", c, m.SetAside, after.names(), got)
		}
	}
}

func TestServerNameIsNoID(t *testing.T) {
	location := stateOf(t, documents{
		schemaFile: "1", configFile: lookalikes,
		policyFile(sampleAgent): oldPolicyText("agent_id", sampleAgent, "real", `{"name": "*"}`),
	})
	m, err := migrate(location, nil)
	must(t, err)
	if got := grants(t, location); got != "" || len(m.Dropped) != 1 {
		t.Errorf("dropped %v, and grants %q", m.Dropped, got)
	}
}
