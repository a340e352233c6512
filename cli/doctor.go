package cli

import (
	"context"
	"crypto/x509"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/steerholm/holm/cli/internal/flags"
	"github.com/steerholm/holm/keys"
	"github.com/steerholm/holm/mcpproxy"
	"github.com/steerholm/holm/mcpproxy/audit"
	"github.com/steerholm/holm/mcpproxy/bridge"
	"github.com/steerholm/holm/mcpproxy/control"
	"github.com/steerholm/holm/mcpproxy/policy"
	"github.com/steerholm/holm/statefs"
)

var helpCommands = []*command{doctor, completion}

var doctor = &command{
	name:    "doctor",
	summary: "check the daemon, the servers and the clients, and say how to mend them",
	details: "It starts nothing, and contacts only the daemon. It exits with 3 if it finds a problem.",
	flags:   []flags.Flag{jsonFlag},
	example: "holm doctor",
	run: func(in *invocation) (err error) {
		c := &checkup{invocation: in}
		c.checkState()
		c.checkDaemon()
		c.checkServers()
		c.checkAgents()
		c.checkClients()
		c.checkProxy()
		if in.Has("json") {
			err = printJSON(c.findings)
		} else {
			c.print()
		}
		if err == nil && c.problems() > 0 {
			return errNo
		}
		return err
	},
}

// A level says how much a finding matters. Only a problem changes the exit code.
type level string

const (
	levelOK      level = "ok"
	levelNote    level = "note"
	levelProblem level = "problem"
)

// A diagnosis is one finding, as --json shows it.
type diagnosis struct {
	Level   level  `json:"level"`
	Subject string `json:"subject"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"` // a command
}

// A checkup goes on with whatever the checks before have been able to learn.
type checkup struct {
	*invocation
	settings *statefs.Config   // nil if it cannot be read
	address  *statefs.Endpoint // likewise
	daemon   *control.Status   // nil if none answers
	findings []diagnosis
}

func (c *checkup) add(l level, subject, fix, format string, args ...any) {
	c.findings = append(c.findings, diagnosis{l, subject, clean(fmt.Sprintf(format, args...)), fix})
}

func (c *checkup) problems() int {
	return len(slices.DeleteFunc(slices.Clone(c.findings), func(d diagnosis) bool { return d.Level != levelProblem }))
}

func (c *checkup) print() {
	for _, d := range c.findings {
		printf("%-8s %s: %s\n", d.Level, d.Subject, d.Message)
		if d.Fix != "" {
			printf("%-8s fix: %s\n", "", d.Fix)
		}
	}
	printf("\nFound %s.\n", count(c.problems(), "problem"))
}

func editCommand(path string) string { return "${EDITOR:-vi} " + quote(path) }

// modes returns the permissions of a directory, and of what lies up to three levels down in it.
func modes(location string) map[string]fs.FileMode {
	all := map[string]fs.FileMode{}
	for _, pattern := range []string{".", "*", "*/*", "*/*/*"} {
		names, _ := fs.Glob(os.DirFS(location), pattern)
		for _, name := range names {
			if info, err := os.Stat(filepath.Join(location, name)); err == nil {
				all[filepath.Join(location, name)] = info.Mode().Perm()
			}
		}
	}
	return all
}

func (c *checkup) checkState() {
	const subject = "state"
	location, err := statefs.Location()
	if err != nil {
		c.add(levelProblem, subject, "export "+statefs.EnvDir+"=DIR", "%v", err)
		return
	}
	before := modes(location) // opening tightens them
	unusable := c.open()
	if unusable != nil {
		c.dir, _ = openForService()
	}
	var loose []string
	for path, now := range modes(location) {
		if before[path]&^now&0o077 != 0 {
			loose = append(loose, fmt.Sprintf("%s (%04o)", path, before[path]))
		}
	}
	if slices.Sort(loose); loose != nil {
		c.add(levelProblem, "file modes", "holm modify server NAME --env SECRET",
			"these were open to other users, and are owner-only now; replace any secret that may have been read: %s", strings.Join(loose, ", "))
	}
	switch {
	case c.dir == nil:
		c.add(levelProblem, subject, "export "+statefs.EnvDir+"=DIR", "%v", unusable)
	case unusable != nil && strings.HasSuffix(unusable.Error(), "holm migrate"):
		c.add(levelProblem, subject, "holm migrate", "%v", unusable)
	case unusable != nil && strings.HasSuffix(unusable.Error(), "newer holm"):
		c.add(levelProblem, subject, "holm update", "%v", unusable)
	case unusable != nil:
		c.add(levelProblem, subject, editCommand(c.dir.Path("migrations/version")), "%v", unusable)
	default:
		if c.settings, unusable = c.dir.Config(); unusable != nil {
			c.add(levelProblem, subject, editCommand(c.dir.Path("config.json")), "%v", unusable)
		} else {
			c.add(levelOK, subject, "", "%s", location)
		}
	}
}

func (c *checkup) checkDaemon() {
	const subject, restart = "daemon", "holm stop && holm start"
	if c.dir == nil {
		return
	}
	remembered, unreadable := c.dir.Endpoint()
	if unreadable != nil {
		c.add(levelProblem, "state", editCommand(c.dir.Path("service.json")), "%v", unreadable)
	} else {
		c.address = &remembered
	}
	var err error
	if c.daemon, err = c.ask(control.Report, ""); err != nil {
		c.add(levelProblem, subject, restart, "%v", err)
		return
	}
	if c.daemon == nil {
		c.add(levelProblem, subject, "holm start", "it is not running")
		c.checkNextStart()
		return
	}
	c.address = &c.daemon.Endpoint
	c.add(levelOK, subject, "", "%s is running at %s, as %s", c.daemon.Version, c.daemon.URL, runAs(c.daemon.RunBy))
	if c.daemon.Version != version() {
		c.add(levelProblem, "version", restart, "the daemon is %s, and this holm is %s", c.daemon.Version, version())
	}
	if conn, err := c.client("").Dial(context.Background()); err != nil {
		c.add(levelProblem, "port", "holm stop && holm start --port 0", "%v", err)
	} else {
		conn.Close()
	}
	if served, err := x509.ParseCertificate(c.daemon.Certificate); err == nil && time.Now().After(served.NotAfter) {
		c.add(levelProblem, "TLS", restart, "the certificate that the daemon serves has expired; renew %s first", c.address.TLSCert)
	}
	c.checkNextStart()
}

// checkNextStart finds what would keep the daemon from starting on its endpoint.
func (c *checkup) checkNextStart() {
	if c.address == nil {
		return
	}
	if _, err := mcpproxy.LoadCertificate(*c.address); err != nil {
		c.add(levelProblem, "TLS", "holm start --tls-cert FILE --tls-key FILE", "%v", err)
	}
	if !mcpproxy.IsLoopback(c.address.Host) && c.address.TLSCert == "" {
		c.add(levelNote, "port", "holm start --host 127.0.0.1", "on %s, keys cross the network in plain HTTP", c.address.Host)
	}
	if c.daemon != nil {
		return
	}
	if listener, err := listen(*c.address); err != nil {
		c.add(levelProblem, "port", "holm start --port 0", "%v", err)
	} else {
		listener.Close()
	}
}

func (c *checkup) client(key string) *bridge.Client { return bridge.NewClient(key, c.runningDaemon) }

func (c *checkup) checkServers() {
	if c.settings == nil {
		return
	}
	if len(c.settings.Servers) == 0 {
		c.add(levelNote, "servers", "holm setup", "there are none")
	}
	for _, s := range c.summaries(c.settings, c.daemon) {
		subject, name := "server "+s.Name, quote(s.Name)
		switch {
		case s.NeedsLogin:
			c.add(levelProblem, subject, "holm login server "+name, "it needs a login")
		case s.State == control.Running:
			c.add(levelOK, subject, "", "it is running")
		case s.Error != "":
			c.add(levelProblem, subject, "holm show server "+name, "it has failed: %s", s.Error)
		case s.State == control.Starting:
			c.add(levelNote, subject, "holm show server "+name, "it is still starting")
		default:
			c.add(levelNote, subject, "holm start", "it cannot be checked without the daemon")
		}
		if len(s.Changes) > 0 {
			c.add(map[bool]level{true: levelProblem, false: levelNote}[s.Pin], subject, "holm trust server "+name, "it has %s since it was trusted", count(len(s.Changes), "change"))
		}
	}
}

func (c *checkup) checkAgents() {
	if c.settings == nil {
		return
	}
	unseen := map[string]bool{}
	for _, a := range c.settings.Agents {
		unseen[a.ID] = true
	}
	_, _, err := audit.Tail(c.dir, len(unseen), func(e audit.Entry) bool {
		defer delete(unseen, e.AgentID)
		return unseen[e.AgentID]
	})
	if err != nil {
		c.add(levelProblem, "audit log", "holm log config", "%v", err)
	}
	before := c.problems()
	for _, a := range c.settings.SortedAgents() {
		c.checkAgent(a, err == nil && unseen[a.ID])
	}
	if c.daemon != nil && c.problems() == before { // or else it would repeat them
		for _, problem := range c.daemon.Problems {
			c.add(levelProblem, "daemon", "holm status", "%s", problem)
		}
	}
}

func (c *checkup) checkAgent(a statefs.Agent, unseen bool) {
	subject, name, file := "agent "+a.Name, quote(a.Name), c.dir.Path("policies/"+a.ID+".json")
	if _, usable := keys.ParseHash(a.KeyHash); !usable {
		c.add(levelProblem, subject, "holm rotate agent "+name, "holm cannot check its key")
	}
	p, err := c.dir.Policy(a.ID)
	if err != nil {
		c.add(levelProblem, subject, editCommand(file), "it is denied everything: %v", err)
		return
	}
	for _, problem := range policy.Compile(p, time.Now()).Problems {
		c.add(levelProblem, subject, editCommand(file), "%v", problem)
	}
	switch {
	case len(p.Permissions) == 0:
		c.add(levelNote, subject, "holm grant "+name+" SERVER", "it has no grants")
	case !unseen:
		c.add(levelOK, subject, "", "it has made calls")
	}
	if unseen {
		c.add(levelNote, subject, "holm remove agent "+name, "it has never been seen in the audit log; remove it if no client is to use it")
	}
}
