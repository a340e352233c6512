package catalog

import (
	"strings"
	"testing"
)

func TestParameters(t *testing.T) {
	// A parameter that is not text is written in brackets, and "…" says that there may be more.
	for schema, want := range map[string]string{
		`"properties":{"a":{"type":"string"},"b":{"type":["null","string"]},"c":{},"n":{"type":"number"},"e":{"type":"string","enum":["x"]}}`: "a b c (n) (e)",
		`"properties":{"a":{"type":"array","items":{"type":"string"}},"b":{"type":["array"]},"n":{"items":{"type":"number"}}}`:                "a b (n)",
		`"properties":{"a":{"anyOf":[{"type":"null"},{"type":"string"}]},"map":{"type":"object","properties":{}}}`:                            "a map",
		`"properties":{"a":{"type":"array","items":{"type":"object","properties":{"b":{"properties":{"c":{}}}}}}}`:                            "(a) (a.b) a.b.c",
		`"oneOf":[{"properties":{"a":{}}},{"properties":{"a":{"type":"null"},"b":{}}}]`:                                                       "a b",
		`"properties":{"a":{"$ref":"#/$defs/x~1y"}},"$defs":{"x/y":{"properties":{"b":{}}}}`:                                                  "(a) a.b",
		`"properties":{"a":{"$ref":"#/$defs/missing"}}`:                                                                                       "a …",
		`"properties":{"a":{"$ref":"other.json"}}`:                                                                                            "a …",
		`"allOf":[{"$ref":"#"},{"$ref":"#"},{"$ref":"#"},{"$ref":"#"},{"$ref":"#"}],"title":"` + strings.Repeat("x", 1<<20) + `"`:             "…",
	} {
		parameters, whole := items(Tools, `[{"name":"t","inputSchema":{`+schema+`}}]`)[0].Parameters()
		var got []string
		for _, p := range parameters {
			if p.Top == strings.Contains(p.Name, ".") {
				t.Errorf("%+v is at the wrong level", p)
			}
			if !p.Text {
				p.Name = "(" + p.Name + ")"
			}
			got = append(got, p.Name)
		}
		if !whole {
			got = append(got, "…")
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%.200s: %q, want %q", schema, got, want)
		}
	}
}

func TestParametersOfAPrompt(t *testing.T) {
	got, whole := items(Prompts, `[{"name":"p","arguments":[{"name":"a"}]}]`)[0].Parameters()
	if !whole || len(got) != 1 || got[0] != (Parameter{Name: "a", Top: true, Text: true}) {
		t.Errorf("got %+v", got)
	}
}
