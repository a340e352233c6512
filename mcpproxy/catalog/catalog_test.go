package catalog

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/statefs"
)

func items(list List, array string) []*Item {
	return NewItems(list, slices.Collect(wire.Value(array).Elements()))
}

func TestDefinitions(t *testing.T) {
	const same, withheld, input = "same", "", `"inputSchema":{"type":"object"}`
	schema := func(properties string) string {
		return `"inputSchema":{"type":"object","properties":{` + properties + `}}`
	}
	// Each text is the members that follow the name.
	for _, c := range []struct {
		list                  List
		given, legacy, modern string
	}{
		{Tools, `"title":"T","new":[1.0, null],"inputSchema":{"$defs":{"n":{"maximum":9007199254740993}},"type":"object"},"outputSchema":{"type":"object"}`, same, same},
		{Tools, `"inputSchema":{}`, input, input},
		{Tools, `"description":null`, input, input},
		{Tools, input + `,"icons":[{"src":"s","sizes":null}]`, input + `,"icons":[{"src":"s"}]`, input + `,"icons":[{"src":"s"}]`},
		{Tools, schema(`"a":true,"b":false`), schema(`"a":{},"b":{"not":{}}`), schema(`"a":{},"b":{"not":{}}`)},
		{Tools, input + `,"outputSchema":{}`, input + `,"outputSchema":{"type":"object"}`, same},
		{Tools, input + `,"outputSchema":{"type":"array"}`, withheld, same},
		{Tools, schema(`"a":{"x-mcp-header":"A\r\nB"}`), same, withheld},
		{Tools, schema(`"a":{"x-mcp-header":"A","type":"number"}`), same, withheld},
		{Tools, schema(`"a":{"x-mcp-header":"A"},"b":{"properties":{"c":{"x-mcp-header":"a"}}}`), same, withheld},
		{Tools, `"inputSchema":{"type":"string"}`, withheld, withheld},
		{Tools, `"inputSchema":{"required":[1]}`, withheld, withheld},
		{Tools, input + `,"annotations":{"readOnlyHint":"yes"}`, withheld, withheld},
		{Tools, input + `,"name":"other"`, withheld, withheld},
		{Tools, input + `,"Name":"other"`, withheld, withheld},
		{Prompts, `"arguments":[ {"name":"a"} ]`, same, same},
		{Prompts, `"arguments":[{}]`, withheld, withheld},
		{Resources, `"uri":"a:b","size":null`, `"uri":"a:b"`, `"uri":"a:b"`},
		{Resources, `"uri":"a:b","annotations":{"audience":["all"]}`, withheld, withheld},
		{Resources, `"uri":"a:\ud800"`, withheld, withheld},
		{Templates, `"uri":"a:b"`, withheld, withheld},
	} {
		definitions := map[string]string{same: `{"name":"n",` + c.given + `}`, withheld: ""}
		it := items(c.list, "["+definitions[same]+"]")[0]
		for era, members := range map[statefs.Era]string{statefs.Legacy: c.legacy, statefs.Modern: c.modern} {
			want, known := definitions[members]
			if !known {
				want = `{"name":"n",` + members + `}`
			}
			if got := it.Definition(era); string(got) != want {
				t.Errorf("%s is listed to a %s agent as %s", c.given, era, got)
			}
		}
		if (it.Problem != "") != (c.legacy == withheld || c.modern == withheld) || it.Withheld() != (c.legacy+c.modern == withheld) {
			t.Errorf("%s: problem %q, withheld %v", c.given, it.Problem, it.Withheld())
		}
	}
}

func TestBadItemsLeaveTheOthers(t *testing.T) {
	var listed []string
	for _, it := range items(Tools, `[{"name":"b","description":"first"},null,7,{"name":""},{"name":"b"},{"name":"a"}]`) {
		if !it.Withheld() {
			listed = append(listed, it.Name+it.Description())
		}
	}
	if !slices.Equal(listed, []string{"a", "bfirst"}) {
		t.Errorf("listed %q", listed)
	}
}

func TestDigestIgnoresOnlySpelling(t *testing.T) {
	const list = `[{"name":"a","inputSchema":{"x":1,"y":[1,2]}},{"name":"b"}]`
	for other, want := range map[string]bool{
		`[{"name":"b"}, {"inputSchema": {"y":[1, 2], "\u0078":1}, "name":"\u0061"}]`: true,
		strings.Replace(list, "1,2", "2,1", 1):                                       false,
		strings.Replace(list, `"b"`, `"b","new":null`, 1):                            false,
	} {
		if slices.EqualFunc(items(Tools, list), items(Tools, other), func(a, b *Item) bool { return a.Digest == b.Digest }) != want {
			t.Errorf("%s: want %v", other, want)
		}
	}
}

func TestLoadAndSave(t *testing.T) {
	dir, err := statefs.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	server := statefs.Server{ID: "srv_0123456789abcdef", Command: "run --token hunter2"}
	saved := &Catalog{Era: statefs.Modern, Instructions: "a\nb", Capabilities: wire.Value(`{"resources":{"subscribe":true,"listChanged":false}}`)}
	for list := range Lists {
		saved.Items[list] = items(List(list), `[{"name":"n", "uri":"u", "uriTemplate":"t", "n":1.0}, {"name":"n"}, 7]`)
	}
	encoded := saved.encode(server)
	if err := saved.Save(dir, server); err != nil || strings.Contains(string(encoded), "hunter2") {
		t.Fatalf("saving %s: %v", encoded, err)
	}
	got := Load(dir, server)
	if !reflect.DeepEqual(got, saved) {
		t.Fatalf("loaded %+v", got)
	}
	for name, change := range map[string]func(*Catalog){
		"nothing": func(*Catalog) {}, "era": func(c *Catalog) { c.Era = "" }, "instructions": func(c *Catalog) { c.Instructions = "" },
		"capabilities": func(c *Catalog) { c.Capabilities = nil }, "an item": func(c *Catalog) { c.Items[Prompts] = items(Prompts, `[{"name":"n"}, {"name":"n"}, 7]`) },
	} {
		other := *got
		if change(&other); saved.Equal(&other) != (name == "nothing") {
			t.Errorf("Equal is wrong after a change to %s", name)
		}
	}
	if !got.Offers("resources") || !got.Offers("resources", "subscribe") || got.Offers("resources", "listChanged") || got.Offers("tools") {
		t.Error("Offers misreads the capabilities")
	}
	for _, changed := range []statefs.Server{{ID: server.ID, Command: "other"}, {ID: server.ID, Command: server.Command, URL: "u"}} {
		if Load(dir, changed) != nil {
			t.Errorf("%+v got the lists of another source", changed)
		}
	}
	if err := dir.WriteFile(file(server), encoded[:len(encoded)-1]); err != nil || Load(dir, server) != nil {
		t.Errorf("a damaged file was loaded, or %v", err)
	}
	Remove(dir, server)
	if _, err := dir.Stat(file(server)); !os.IsNotExist(err) || Load(dir, server) != nil {
		t.Errorf("after Remove: %v", err)
	}
}
