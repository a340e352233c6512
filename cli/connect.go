package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/steerholm/holm/cli/internal/clients"
	"github.com/steerholm/holm/cli/internal/flags"
	"github.com/steerholm/holm/keys"
	"github.com/steerholm/holm/mcpproxy/control"
	"github.com/steerholm/holm/statefs"
)

// editAttempts is how often an edit is made anew because the client wrote its file meanwhile.
const editAttempts = 3

var clientCommands = []*command{
	setup,
	importServers,
	{
		name: "connect", operands: "CLIENT",
		summary: "give a client an agent, and write holm's entry into its config",
		details: clientsHelp(),
		flags: []flags.Flag{
			{Name: "agent", Value: "NAME", Help: "its agent (default: the client's name); one that exists gets a new key"},
			{Name: "print", Help: "print the entry, key included, instead of writing it"},
		},
		example: "holm connect claude-code",
		run:     (*invocation).connect,
	},
	{
		name: "disconnect", operands: "CLIENT",
		summary: "take holm out of a client's config, and give back the servers that setup moved",
		details: clientsHelp(),
		example: "holm disconnect claude-code",
		run:     (*invocation).disconnect,
	},
}

func clientNames() (names []string) {
	for _, c := range clients.All() {
		names = append(names, c.Name)
	}
	return names
}

func clientsHelp() string { return "CLIENT is one of: " + strings.Join(clientNames(), ", ") + "." }

func findClient(name string) (clients.Client, error) {
	i := slices.Index(clientNames(), name)
	if i < 0 {
		return clients.Client{}, usagef("no client named %q", name).withHint("%s%s", didYouMean(name, clientNames()), clientsHelp())
	}
	return clients.All()[i], nil
}

func (in *invocation) connect() error {
	c, err := findClient(in.Operands[0])
	if err != nil {
		return err
	}
	var a statefs.Agent
	url := in.endpoint() // asking the daemon takes the write lock
	if in.Has("print") {
		err = in.change(func(config *statefs.Config) (err error) {
			a, err = in.printEntry(config, c, url)
			return err
		})
	} else {
		err = in.editClient(c, func(config *statefs.Config, f *clients.File, r *statefs.ClientRecord) (err error) {
			if a, err = in.chooseAgent(config, f, r); err != nil {
				return err
			}
			if err = in.writeEntry(config, f, r, a, url, nil); err == nil && bypassing(f) != nil {
				hintf("these servers of %s bypass holm, and holm setup moves those that it can: %s", c.Name, strings.Join(bypassing(f), ", "))
			}
			return err
		})
	}
	if err != nil {
		return err
	}
	if p, err := in.dir.Policy(a.ID); err == nil && len(p.Permissions) == 0 {
		hintf("it can do nothing until you run: holm grant %s SERVER", quote(a.Name))
	}
	if daemon, _ := in.ask(control.Report, ""); daemon == nil && !c.Bridged {
		hintf("the daemon is not running; %s", startHint)
	}
	return nil
}

func bypassing(f *clients.File) (names []string) {
	for _, e := range f.Entries {
		if !e.Idle {
			names = append(names, e.Name)
		}
	}
	return append(names, f.Elsewhere...)
}

// editClient runs edit under the write lock, and again on a fresh reading if the client wrote its file meanwhile.
func (in *invocation) editClient(c clients.Client, edit func(*statefs.Config, *clients.File, *statefs.ClientRecord) error) error {
	for attempt := 1; ; attempt++ {
		err := in.change(func(config *statefs.Config) error {
			f, err := c.Read()
			if err != nil {
				return mustMend(err)
			}
			r, err := in.dir.ClientRecord(c.ID())
			if err != nil {
				return mustMend(err)
			}
			return edit(config, f, r)
		})
		if !errors.Is(err, clients.ErrChanged) || attempt == editAttempts {
			return err
		}
	}
}

// holdsKeyOf reports whether a file's entry for holm has an agent's present key.
func holdsKeyOf(f *clients.File, a statefs.Agent) bool {
	hash, usable := keys.ParseHash(a.KeyHash)
	return f.Holm != nil && usable && hash.Equal(keys.HashOf(f.Holm.Key))
}

// ownAgent returns the agent whose key a client has, or else the one that it was last given.
// A name proves nothing: that agent's key may be in use elsewhere, and its grants meant for that.
func ownAgent(config *statefs.Config, f *clients.File, r *statefs.ClientRecord) (own statefs.Agent, found bool) {
	for _, a := range config.Agents {
		if holdsKeyOf(f, a) {
			return a, true
		}
		if a.ID == r.AgentID {
			own, found = a, true
		}
	}
	return own, found
}

// chooseAgent returns the agent that a client is to have, which may not be in the config yet.
func (in *invocation) chooseAgent(config *statefs.Config, f *clients.File, r *statefs.ClientRecord) (statefs.Agent, error) {
	if own, found := ownAgent(config, f, r); found && !in.Has("agent") {
		return own, nil
	}
	name := cmp.Or(in.Get("agent"), f.Name)
	a, exists := config.Agent(name)
	switch {
	case !exists && statefs.CheckName(name) != nil:
		return a, usagef("%q cannot name an agent: %v", name, statefs.CheckName(name))
	case !exists:
		return statefs.Agent{Name: name, ID: statefs.NewAgentID()}, nil
	case !in.Has("agent"):
		return a, failf("there is already an agent named %q, and it is not this client's", name).
			withHint("name another with --agent NAME; or take it over, which ends its old key: holm connect %s --agent %[1]s", name)
	case holdsKeyOf(f, a):
		return a, nil
	}
	for _, other := range clients.All() {
		if theirs, err := other.Read(); err == nil && holdsKeyOf(theirs, a) {
			return a, failf("%s uses the agent %s, and a new key would lock it out", other.Name, a.Name).withHint("give each client its own agent")
		}
	}
	return a, nil
}

// connection returns a client's entry, with a new key in the config unless the file has one that works.
func (in *invocation) connection(config *statefs.Config, f *clients.File, a statefs.Agent, url string) (c clients.Connection, err error) {
	if holdsKeyOf(f, a) {
		c.Key = f.Holm.Key
	} else {
		c.Key = rekey(config, a).Reveal()
	}
	if !f.Bridged {
		c.URL = url
		return c, nil
	}
	if os.Getenv(statefs.EnvDir) != "" {
		c.StateDir = in.dir.Path(".")
	}
	c.Command, err = os.Executable()
	return c, err
}

// saveAgent saves the record first, so that an interrupted command finds its agent again.
func (in *invocation) saveAgent(config *statefs.Config, c clients.Client, r *statefs.ClientRecord, a statefs.Agent) error {
	r.AgentID = a.ID
	if err := in.dir.SaveClientRecord(c.ID(), r); err != nil {
		return err
	}
	return in.dir.SaveConfig(config)
}

func (in *invocation) printEntry(config *statefs.Config, c clients.Client, url string) (a statefs.Agent, err error) {
	f, err := c.Read()
	if err != nil {
		warnf("%v", err)
		f = &clients.File{Client: c, Path: c.Files[len(c.Files)-1]}
	}
	r, err := in.dir.ClientRecord(c.ID())
	if err != nil {
		return a, mustMend(err)
	}
	if a, err = in.chooseAgent(config, f, r); err != nil {
		return a, err
	}
	entry, err := in.connection(config, f, a, url)
	if err != nil {
		return a, err
	}
	if err := in.saveAgent(config, c, r, a); err != nil {
		return a, err
	}
	fmt.Print(c.Sample(entry))
	notef("Merge this into %s, not into a file that gets committed. It holds the only key of the agent %s.", f.Path, a.Name)
	if a.KeyHash != "" && !holdsKeyOf(f, a) {
		warnf("that key is new, and any older one no longer works")
	}
	return a, nil
}

// writeEntry connects a client and takes servers out of its file in one write,
// which comes last: until then the client has all that it had.
func (in *invocation) writeEntry(config *statefs.Config, f *clients.File, r *statefs.ClientRecord, a statefs.Agent, url string, move []string) error {
	entry, err := in.connection(config, f, a, url)
	if err = cmp.Or(err, f.CheckConnect()); err != nil {
		return err
	}
	f.Connect(entry, move, r)
	edited, err := f.Edited()
	if err != nil {
		return err
	}
	if edited || r.AgentID != a.ID {
		if err := in.saveAgent(config, f.Client, r, a); err != nil {
			return err
		}
	}
	if !edited {
		printf("%s is already connected, as the agent %s.\n", f.Name, a.Name)
		return nil
	}
	if err := in.saveClient(f); err != nil {
		return err
	}
	printf("Connected %s as the agent %s, in %s.\n", f.Name, a.Name, f.Path)
	if a.KeyHash != "" && !holdsKeyOf(f, a) && (f.Holm != nil || in.Has("agent")) {
		printf("  The agent has a new key, and any older one no longer works.\n")
	}
	if move != nil {
		printf("  Moved behind holm: %s\n", strings.Join(move, ", "))
	}
	if target := linkedTo(f.Path); target != "" {
		warnf("%s is a link to %s, which now holds an access key; keep it out of version control", f.Path, target)
	}
	return nil
}

// linkedTo returns where a file really is, if it or a folder of it below the home directory is a link.
func linkedTo(path string) string {
	home, _ := os.UserHomeDir()
	realHome, _ := filepath.EvalSymlinks(home)
	real, _ := filepath.EvalSymlinks(path)
	if real == path || real == realHome+strings.TrimPrefix(path, home) {
		return ""
	}
	return real
}

// saveClient writes a client's file, after a backup.
func (in *invocation) saveClient(f *clients.File) error {
	old, err := f.Backup()
	if err == nil && old != "" {
		err = in.dir.BackUpClient(f.Name, filepath.Ext(f.Path), old)
	}
	if err != nil {
		return err
	}
	return f.Save()
}

func (in *invocation) disconnect() error {
	c, err := findClient(in.Operands[0])
	if err != nil {
		return err
	}
	return in.editClient(c, func(config *statefs.Config, f *clients.File, r *statefs.ClientRecord) error {
		restored, kept := f.Disconnect(r)
		switch edited, err := f.Edited(); {
		case err != nil:
			return err
		case !edited:
			printf("%s is not connected.\n", c.Name)
		default:
			if err := in.saveClient(f); err != nil {
				return err
			}
			printf("Disconnected %s, in %s.\n", c.Name, f.Path)
		}
		if restored != nil {
			printf("  Given back: %s\n", strings.Join(restored, ", "))
		}
		if kept != nil {
			printf("  In the file already, and kept as they are: %s\n", strings.Join(kept, ", "))
		}
		if a, found := ownAgent(config, f, r); found {
			hintf("its agent keeps its grants; remove it with: holm remove agent %s", quote(a.Name))
			r.AgentID = a.ID
		}
		if r.AgentID == "" {
			return nil
		}
		return in.dir.SaveClientRecord(c.ID(), &statefs.ClientRecord{AgentID: r.AgentID})
	})
}
