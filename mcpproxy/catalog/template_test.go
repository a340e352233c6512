package catalog

import "testing"

func TestTemplates(t *testing.T) {
	for _, c := range []struct{ template, expanded, other string }{
		{"file:///{+a}/x", "file:///1/2/x", "file:///1/y"},
		{"db://[*]?{a}{/b*}", "db://[*]?1/2/3", "db://*x1"},
		{"s://{unknown}/{?b}/{a", "s://{unknown}/{?b}/{a", "s://1/2/3"},
	} {
		got := Expand(c.template, map[string]string{"a": "1/2", "b": "3"})
		if got != c.expanded || !Fits(c.template, got) || Fits(c.template, c.other) {
			t.Errorf("%+v: expands to %s", c, got)
		}
	}
}
