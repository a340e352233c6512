package clients

import (
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/steerholm/holm/mcpproxy/bridge"
	"github.com/steerholm/holm/statefs"
)

// A jsonDocument is the config of any client but Codex.
type jsonDocument struct {
	root *object
	path []string // to the servers
	// blank is a file's text if it has no value yet, at most comments, and seed is what root made of that.
	blank, seed string
}

// openJSON finds the servers under block, or if that is empty under any client's key.
func openJSON(text, block string) (*jsonDocument, error) {
	d, l := &jsonDocument{}, layout{eol: lineEnd(text), step: "  "}
	if err := checkText(text); err != nil {
		return nil, err
	}
	if strings.Trim(plain(text), " \t\r\n") == "" {
		d.blank = text
		if strings.Contains(text, "/") && !strings.HasSuffix(text, "\n") {
			text += l.eol
		}
		text += "{}" + l.eol
		d.seed = text
	}
	if err := checkJSON(text); err != nil {
		return nil, err
	}
	if d.root = parseObject(text, l); d.root.err != nil {
		return nil, atLine(text, 0, d.root.err)
	}
	if len(d.root.members) > 0 {
		if indent, ownLine := d.root.indentAt(d.root.members[0].start); ownLine {
			d.root.step = indent
		}
	}
	for _, key := range []string{"mcpServers", "servers", "mcp"} {
		if block == "" && d.root.find(key) >= 0 {
			block = key
		}
	}
	d.path = []string{cmp.Or(block, "mcpServers")}
	if err := d.block().err; err != nil {
		return nil, atLine(text, d.root.members[d.root.find(block)].start, err)
	}
	// OpenCode 2 has them a level down. In OpenCode 1, that would be a server named "servers".
	if inner := d.block().get("servers"); block == "mcp" && strings.HasPrefix(inner, "{") && !strings.HasPrefix(parseObject(inner, l).get("type"), `"`) {
		d.path = append(d.path, "servers")
	}
	if len(d.block().members) > maxEntries {
		return nil, errTooMany
	}
	return d, nil
}

// block returns a copy of the servers' object.
func (d *jsonDocument) block() *object {
	o := d.root
	for _, key := range d.path {
		i := o.find(key)
		if i < 0 {
			return &object{}
		}
		o = o.child(o.members[i])
	}
	return o
}

func (d *jsonDocument) has(name string) bool { return d.block().find(name) >= 0 }

func (d *jsonDocument) text() (string, error) {
	if d.root.source == d.seed {
		return d.blank, d.root.err
	}
	return d.root.source, d.root.err
}

func (d *jsonDocument) cut(name string) (cuts []statefs.Cut) {
	d.root.within(d.path, func(o *object) { cuts = o.remove(name) })
	return cuts
}

func (d *jsonDocument) restore(cut statefs.Cut) {
	d.root.within(d.path, func(o *object) { o.restore(cut) })
}

func (d *jsonDocument) dropEmptyBlock() {
	if len(d.path) == 1 && d.block().source == "{}" {
		d.root.remove(d.path[0])
		d.seed = "" // not every client can read an empty file
	}
}

func (d *jsonDocument) connect(client Client, c Connection) (addedBlock bool) {
	addedBlock = d.root.find(d.path[0]) < 0
	d.root.within(append(slices.Clip(d.path), ownName), func(o *object) {
		stale := []string{"httpUrl", "command", "args", "env", "environment"}
		if client.Bridged {
			stale = []string{"type", "url", "headers"}
			setBridge(o, c)
		} else {
			setRemote(o, client, c)
		}
		if o.get("enabled") == "false" || o.get("disabled") == "true" {
			stale = append(stale, "enabled", "disabled")
		}
		for _, name := range stale {
			o.remove(name)
		}
	})
	return addedBlock
}

func setRemote(o *object, client Client, c Connection) {
	if client.httpType != "" {
		o.set("type", quote(client.httpType))
	} else if o.get("type") == `"stdio"` {
		o.remove("type")
	}
	o.set("url", quote(c.URL))
	if client.Name == opencode {
		o.set("oauth", "false") // or it answers a 401 by looking for a login page
	}
	if c.Key != "" {
		o.remove("headersHelper") // its headers would win
		o.within([]string{"headers"}, func(headers *object) {
			headers.remove("authorization")
			headers.set("Authorization", quote("Bearer "+c.Key))
		})
	}
}

func setBridge(o *object, c Connection) {
	o.set("command", quote(c.Command))
	o.set("args", "["+quote(bridgeWord)+"]")
	o.within([]string{"env"}, func(env *object) {
		if c.Key != "" {
			env.set(bridge.KeyVariable, quote(c.Key))
		}
		if c.StateDir != "" {
			env.set(statefs.EnvDir, quote(c.StateDir))
		} else {
			env.remove(statefs.EnvDir)
		}
	})
}

func (f *File) readJSON() error {
	doc, err := openJSON(f.read, f.block)
	if err != nil {
		return err
	}
	f.doc = doc
	block, off := doc.block(), f.switchedOff(doc.root)
	for _, m := range block.members {
		var d definition
		if json.Unmarshal([]byte(plain(block.valueOf(m))), &d) != nil {
			d.unread = errors.New("it is not an object, or one of its fields has the wrong type")
		}
		d.Disabled = d.Disabled || off(m.name)
		if off(ownName) {
			d.stay = "the client's settings do not allow a server named " + ownName
		}
		f.add(m.name, block.source[m.start:max(m.end, m.comma)], d)
	}
	projects := parseObject(doc.root.get("projects"), layout{})
	for _, project := range projects.members {
		for _, m := range parseObject(projects.child(project).get("mcpServers"), layout{}).members {
			if m.name != ownName {
				f.Elsewhere = append(f.Elsewhere, m.name+" in the project "+project.name)
			}
		}
	}
	return nil
}

// switchedOff knows the three ways in which Gemini CLI disables a server outside its entry.
func (f *File) switchedOff(root *object) func(name string) bool {
	var lists struct{ Allowed, Excluded []string }
	var switches map[string]definition
	if f.Name == gemini { // what is missing or damaged disables nothing
		text, _ := readText(filepath.Join(filepath.Dir(f.Path), "mcp-server-enablement.json"))
		json.Unmarshal([]byte(plain(text)), &switches)
		json.Unmarshal([]byte(root.get("mcp")), &lists)
	}
	return func(name string) bool {
		is := func(other string) bool { return strings.EqualFold(name, other) }
		return switches[strings.ToLower(name)].disabled() || slices.ContainsFunc(lists.Excluded, is) || len(lists.Allowed) > 0 && !slices.ContainsFunc(lists.Allowed, is)
	}
}
