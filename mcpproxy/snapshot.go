package mcpproxy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steerholm/holm/keys"
	"github.com/steerholm/holm/mcpproxy/catalog"
	"github.com/steerholm/holm/mcpproxy/internal/gate"
	"github.com/steerholm/holm/mcpproxy/internal/upstream"
	"github.com/steerholm/holm/mcpproxy/oauth"
	"github.com/steerholm/holm/mcpproxy/policy"
	"github.com/steerholm/holm/statefs"
)

// A snapshot is the state directory at one moment, compiled. It is never
// changed once it is stored, so a call needs no lock and no disk.
type snapshot struct {
	agents    map[string]*agent // by id
	byKey     map[keyIndex]*agent
	servers   map[string]*server // by id
	retention statefs.Retention
	problems  []string
	stamp     statefs.Stamp
}

// A keyIndex is enough of a key's hash to find its agent. The whole hash is
// then compared in constant time.
type keyIndex [8]byte

type server struct {
	statefs.Server
	link   *upstream.Server
	judge  Judge
	dir    *statefs.Dir
	pinned atomic.Pointer[pinnedCatalog]
}

// A pinnedCatalog is a server's catalog, and what of it the owner trusts.
type pinnedCatalog struct{ listed, trusted *catalog.Catalog }

// catalog returns what agents get of the server, or nil if it has never listed.
// Pins are read once for each snapshot and catalog.
func (s *server) catalog() *catalog.Catalog {
	listed := s.link.Catalog()
	if !s.Pin || listed == nil {
		return listed
	}
	known := s.pinned.Load()
	if known == nil || known.listed != listed {
		known = &pinnedCatalog{listed, listed.Trusted(s.dir, s.Server)}
		s.pinned.Store(known)
	}
	return known.trusted
}

type agent struct {
	statefs.Agent
	hash       keys.Hash
	policy     *policy.Policy
	servers    []*server      // on which it holds a grant, by name
	allServers []string       // the sorted names of those and the others
	barred     string         // why all its calls are refused, if they are
	presence   *presence      // outlives the snapshot, for as long as the key does
	counters   *gate.Counters // and these for as long as the agent does

	building sync.Mutex
	cached   atomic.Pointer[view]
}

// snapshot returns the current snapshot. No rule in it has expired.
func (d *daemon) snapshot() *snapshot {
	if d.current.Load().stamp.Expired() {
		d.reloading.Lock()
		defer d.reloading.Unlock()
		if d.current.Load().stamp.Expired() {
			d.replaceSnapshot()
		}
	}
	return d.current.Load()
}

// edited looks for changes made in an editor. Only the policies of agents that
// are about are watched; that of any other is looked at when the agent returns.
func (s *snapshot) edited(now time.Time) bool {
	for id, a := range s.agents {
		if a.presence.isAbout(now) && s.stamp.PolicyStale(id) {
			return true
		}
	}
	return s.stamp.ConfigStale()
}

// reload returns once the daemon decides by what is on disk now.
func (d *daemon) reload() {
	d.reloading.Lock()
	defer d.reloading.Unlock()
	d.replaceSnapshot()
}

func (d *daemon) replaceSnapshot() {
	old := d.current.Load()
	next := &snapshot{agents: map[string]*agent{}, byKey: map[keyIndex]*agent{}, servers: old.servers, retention: old.retention}
	var exists bool
	next.stamp, exists = d.Dir.StampConfig()
	config, err := d.Dir.Config()
	if err == nil && !exists && len(old.agents)+len(old.servers) > 0 {
		err = errors.New("config.json is gone") // some editors move a file away while they save it
	}
	switch {
	case err != nil:
		next.bar(old, "Steerholm's config.json cannot be read")
		next.problems = []string{"all calls are refused until this is mended: " + err.Error()}
	case d.closing.Err() != nil:
		next.bar(old, "Steerholm is shutting down") // no server may start now, and no call may go by the old rules
	default:
		d.compile(next, old, config)
		d.stopping.Go(func() { oauth.Prune(d.Dir) })
	}
	d.current.Store(next)

	for id, was := range old.agents {
		if now := next.agents[id]; now == nil || now.presence != was.presence {
			was.presence.end(errKeyRevoked)
		}
	}
	for id, was := range old.servers {
		if next.servers[id] == nil {
			d.stopping.Go(func() {
				was.link.Stop()
				catalog.Remove(d.Dir, was.Server) // it may have stored one since the CLI looked
			})
		}
	}
	for _, problem := range next.problems {
		if !slices.Contains(old.problems, problem) {
			d.Logf("%s", problem)
		}
	}
	d.announce()
}

func (s *snapshot) add(a *agent) {
	s.agents[a.ID] = a
	s.byKey[keyIndex(a.hash[:])] = a
}

// bar keeps the old snapshot's agents known, and allows them nothing.
func (s *snapshot) bar(old *snapshot, why string) {
	for _, a := range old.agents {
		s.add(&agent{Agent: a.Agent, hash: a.hash, policy: new(policy.Policy), barred: why, presence: a.presence, counters: a.counters})
	}
}

func (d *daemon) compile(next, old *snapshot, config *statefs.Config) {
	next.retention = config.Audit
	var agents []*agent
	names := slices.Sorted(maps.Keys(config.Servers))
	for _, entry := range config.SortedAgents() {
		hash, usable := keys.ParseHash(entry.KeyHash)
		if !usable {
			next.problems = append(next.problems, fmt.Sprintf("agent %q has no key that holm can check; give it one with holm rotate agent", entry.Name))
			continue
		}
		a, was := &agent{Agent: entry, hash: hash, allServers: names, counters: new(gate.Counters)}, old.agents[entry.ID]
		if was != nil {
			a.counters = was.counters
		}
		if was != nil && was.hash.Equal(hash) {
			a.presence = was.presence
		} else {
			a.presence = newPresence(d.host.Budget)
		}
		next.stamp.AddPolicy(a.ID)
		next.problems = append(next.problems, a.loadPolicy(d.Dir)...)
		next.stamp.ExpireBy(a.policy.Until)
		next.add(a)
		agents = append(agents, a)
	}

	next.servers = map[string]*server{}
	for _, entry := range config.SortedServers() {
		s, settings := &server{Server: entry, dir: d.Dir, judge: NewJudge(d.Dir, entry)}, upstream.Settings{Server: entry}
		for _, a := range agents {
			if a.policy.Grants(s.ID, statefs.Kinds...) {
				a.servers, settings.Holders = append(a.servers, s), append(settings.Holders, a.ID)
			}
		}
		for _, input := range []string{statefs.Elicitation, statefs.Sampling} {
			if slices.ContainsFunc(agents, func(a *agent) bool { return a.mayBeAsked(s.ID, input) }) {
				settings.Input = append(settings.Input, input)
			}
		}
		if was := old.servers[s.ID]; was != nil {
			s.link = was.link
			s.link.Configure(settings)
		} else {
			s.link = upstream.Start(&d.host, settings)
		}
		next.servers[s.ID] = s
	}
}

func (a *agent) loadPolicy(dir *statefs.Dir) (problems []string) {
	doc, err := dir.Policy(a.ID)
	if err != nil {
		a.policy, a.barred = new(policy.Policy), "this agent's policy file cannot be read"
		return []string{fmt.Sprintf("agent %q is denied everything until this is mended: %v", a.Name, err)}
	}
	a.policy = policy.Compile(doc, time.Now())
	for _, problem := range a.policy.Problems {
		problems = append(problems, fmt.Sprintf("agent %q: %v", a.Name, problem))
	}
	return problems
}

func (d *daemon) stopServers() {
	d.reloading.Lock()
	defer d.reloading.Unlock()
	for _, s := range d.current.Load().servers {
		d.stopping.Go(s.link.Stop)
	}
	d.stopping.Wait()
}
