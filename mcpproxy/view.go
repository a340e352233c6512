package mcpproxy

import (
	"crypto/sha256"
	"slices"
	"strings"
	"sync"

	"github.com/steerholm/holm/mcpproxy/catalog"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/mcpproxy/policy"
	"github.com/steerholm/holm/statefs"
)

// A view is what one agent can see of its servers' catalogs. Nothing outside it
// is listed to the agent or named in an error.
type view struct {
	catalogs []*catalog.Catalog // that it was made from, one for each of the agent's servers
	lists    [len(catalog.Lists)]*listing
}

// A listing is one list in a view.
type listing struct {
	entries []entry
	names   *catalog.Names // of tools and prompts
	version listVersion
	items   map[statefs.Era]func() wire.Value // the array that an agent of each era gets
}

// A listVersion changes when a listing does. It is the same after a restart.
type listVersion [4]byte

type entry struct {
	server *server
	item   *catalog.Item
	rules  policy.Selection
}

// view returns the agent's view, making it anew only if a catalog has changed.
func (a *agent) view() *view {
	if v := a.cached.Load(); v.isOf(a.servers) {
		return v
	}
	a.building.Lock()
	defer a.building.Unlock()
	v := a.cached.Load()
	if !v.isOf(a.servers) {
		v = &view{}
		for _, s := range a.servers {
			v.catalogs = append(v.catalogs, s.catalog())
		}
		for list := range v.lists {
			v.lists[list] = newListing(catalog.List(list), a.visible(catalog.List(list), v.catalogs), a.allServers)
		}
		a.cached.Store(v)
	}
	return v
}

func (v *view) isOf(servers []*server) bool {
	return v != nil && slices.EqualFunc(v.catalogs, servers, func(c *catalog.Catalog, s *server) bool { return c == s.catalog() })
}

func (a *agent) visible(list catalog.List, catalogs []*catalog.Catalog) (entries []entry) {
	kind := catalog.Lists[list].Kind
	for i, s := range a.servers {
		if catalogs[i] == nil || !a.policy.Grants(s.ID, kind) {
			continue
		}
		for _, item := range catalogs[i].Items[list] {
			rules := a.policy.Select(s.ID, kind, item.Name)
			// A grant may be narrower than the template that leads to it.
			narrower := list == catalog.Templates && slices.ContainsFunc(a.policy.Patterns(s.ID, kind),
				func(pattern string) bool { return catalog.Fits(item.Name, pattern) })
			if !item.Withheld() && (rules.Visible() || narrower && !rules.Forbidden()) {
				entries = append(entries, entry{s, item, rules})
			}
		}
	}
	return entries
}

func newListing(list catalog.List, entries []entry, servers []string) *listing {
	l := &listing{entries: entries, items: map[statefs.Era]func() wire.Value{}}
	if catalog.Lists[list].Key == "name" {
		offers := make([]catalog.Offer, len(entries))
		for i, e := range entries {
			offers[i] = catalog.Offer{Server: e.server.Name, Name: e.item.Name}
		}
		l.names = catalog.NewNames(offers, servers...)
	}
	sum := sha256.New()
	for i, e := range entries {
		sum.Write(append([]byte(l.listedName(i)), e.item.Digest[:]...))
	}
	l.version = listVersion(sum.Sum(nil))
	for _, era := range []statefs.Era{statefs.Legacy, statefs.Modern} {
		l.items[era] = sync.OnceValue(func() wire.Value { return l.encode(era) })
	}
	return l
}

func (l *listing) listedName(i int) string {
	if l.names == nil {
		return l.entries[i].item.Name
	}
	return l.names.Listed[i]
}

func (l *listing) encode(era statefs.Era) wire.Value {
	var definitions []wire.Value
	for i, e := range l.entries {
		definition, name := e.item.Definition(era), l.listedName(i)
		if definition == nil || name == "" {
			continue
		}
		if name != e.item.Name {
			definition = definition.Object().With("name", wire.String(name)).Value()
		}
		definitions = append(definitions, definition)
	}
	return wire.Array(definitions...)
}

// listVersions holds the version of each list.
type listVersions [len(catalog.Lists)]listVersion

func (v *view) versions() (versions listVersions) {
	for list, l := range v.lists {
		versions[list] = l.version
	}
	return versions
}

// instructions returns those of the servers on which the agent holds a grant, each under its name.
func (a *agent) instructions() string {
	var parts []string
	for i, c := range a.view().catalogs {
		if c != nil && strings.TrimSpace(c.Instructions) != "" {
			parts = append(parts, "# Instructions from the server "+string(wire.String(a.servers[i].Name))+"\n\n"+c.Instructions)
		}
	}
	return strings.Join(parts, "\n\n")
}
