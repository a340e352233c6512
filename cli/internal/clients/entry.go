package clients

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/textproto"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/steerholm/holm/keys"
	"github.com/steerholm/holm/mcpproxy"
	"github.com/steerholm/holm/statefs"
	"github.com/steerholm/holm/svc/proc"
)

// An Entry is one of a client's servers.
type Entry struct {
	Name   string
	Server statefs.Server // without a name or an id
	// Skip says why holm cannot run it, in which case Server is empty.
	Skip string
	// Stay says why it must not leave the client's file, though holm could run it.
	Stay string
	// Idle is set if it does not bypass holm: it is disabled, or leads to holm.
	Idle bool
}

// A definition has the fields of every client's entries.
type definition struct {
	Type, URL, HTTPURL, Cwd, EnvFile string
	Command                          words
	Args                             []scalar
	Env, Environment, Headers        map[string]*scalar
	Enabled                          *bool
	Disabled, SandboxEnabled         bool
	HeadersHelper, AuthProviderType  string
	IncludeTools                     *[]string
	ExcludeTools, DisabledTools      []string

	skip, stay string // found in reading it
}

// A scalar is a string, or a number or boolean that stands for its text.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if strings.ContainsAny(string(data[:1]), `"{[n`) {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

// words is one string, or in OpenCode an array that includes the arguments.
type words []scalar

func (w *words) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]scalar)(w))
}

func (d definition) disabled() bool { return d.Disabled || d.Enabled != nil && !*d.Enabled }

func (c Client) interpret(name string, d definition) Entry {
	if d.disabled() {
		return Entry{Name: name, Idle: true, Skip: "it is disabled"}
	}
	s, err := c.server(d)
	if err = cmp.Or(d.obstacle(s), err); err != nil {
		return Entry{Name: name, Skip: err.Error()}
	}
	e := Entry{Name: name, Server: s, Stay: d.stay}
	switch {
	case d.IncludeTools != nil || len(d.ExcludeTools)+len(d.DisabledTools) > 0:
		e.Stay = "the client limits its tools, and a grant of the whole server would not"
	case d.SandboxEnabled:
		e.Stay = "the client runs it in a sandbox"
	}
	return e
}

func (d definition) obstacle(s statefs.Server) error {
	address, _, _ := strings.Cut(s.URL, "?")
	switch {
	case d.skip != "":
		return errors.New(d.skip)
	case d.Type == "sse" || (d.Type == "" || d.Type == "remote") && d.HTTPURL == "" && path.Base(address) == "sse":
		return errors.New("it uses the old HTTP+SSE transport")
	case d.EnvFile != "":
		return errors.New("it takes variables from an envFile")
	case d.HeadersHelper != "" || d.AuthProviderType != "" && d.AuthProviderType != "dynamic_discovery":
		return errors.New("the client computes its credentials")
	}
	return nil
}

// server returns what it can of a definition even with an error.
func (c Client) server(d definition) (statefs.Server, error) {
	x := &expander{syntax: c.variables}
	if address := cmp.Or(d.HTTPURL, d.URL); address != "" {
		s := statefs.Server{Type: statefs.HTTP, URL: x.expand(address), Headers: map[string]string{}}
		for name, value := range x.expandAll(d.Headers) {
			if name = textproto.CanonicalMIMEHeaderKey(name); name != "Accept" && name != "Content-Type" { // holm sends its own
				s.Headers[name] = value
			}
		}
		return s, cmp.Or(x.err, statefs.CheckURL(s.URL), s.Check())
	}
	var words []string
	for _, word := range slices.Concat([]scalar(d.Command), d.Args) {
		words = append(words, x.expand(string(word)))
	}
	if len(d.Command) == 0 || words[0] == "" {
		return statefs.Server{}, cmp.Or(x.err, errors.New("it has neither a command nor a URL"))
	}
	if line, err := proc.Split(words[0]); err == nil && c.Name == cursor && len(words) == 1 && !filepath.IsAbs(words[0]) {
		words = line // Cursor takes a whole command line too
	}
	words[0] = fromHome(words[0])
	s := statefs.Server{Type: statefs.Stdio, Command: proc.Join(words), Cwd: fromHome(x.expand(d.Cwd)), Env: x.expandAll(d.Env, d.Environment)}
	_, err := proc.Split(s.Command)
	return s, cmp.Or(x.err, err, checkPlace(s, words))
}

func fromHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/")) {
		return home + path[1:]
	}
	return path
}

var dotted = regexp.MustCompile(`(^|[=:])\.\.?($|[/\\:])`)

// checkPlace refuses what a client would resolve in the open project, since holm would take the home directory for it.
func checkPlace(s statefs.Server, words []string) error {
	relative := !filepath.IsAbs(words[0]) && filepath.Base(words[0]) != words[0] ||
		slices.ContainsFunc(slices.AppendSeq(words, maps.Values(s.Env)), dotted.MatchString)
	if !filepath.IsAbs(s.Cwd) && (s.Cwd != "" || relative) {
		return errors.New("it has a relative path, which needs a workspace")
	}
	return nil
}

// connection reads a definition as holm's entry, and reports whether it is sure to be one.
func (c Client) connection(d definition) (Connection, bool) {
	s, _ := c.server(d)
	found := Connection{URL: s.URL, Disabled: d.disabled()}
	found.Key = strings.TrimPrefix(s.Headers["Authorization"], "Bearer ")
	if words, _ := proc.Split(s.Command); len(words) == 2 && words[1] == bridgeWord {
		found.Command, found.Key, found.StateDir = words[0], s.Env[keyVariable], s.Env[statefs.EnvDir]
	}
	expanded := fmt.Sprint(s.Command, s.URL, s.Env, s.Headers)
	return found, keys.Mask(expanded) != expanded || strings.HasPrefix(filepath.Base(found.Command), ownName)
}

func isLoopback(address string) bool {
	u, err := url.Parse(address)
	return err == nil && address != "" && mcpproxy.IsLoopback(u.Hostname())
}

// Same reports whether two servers run the same command, or reach the same URL, in the same way.
func Same(a, b statefs.Server) bool {
	wordsA, _ := proc.Split(a.Command)
	wordsB, _ := proc.Split(b.Command)
	return slices.Equal(wordsA, wordsB) && a.URL == b.URL && a.Cwd == b.Cwd && maps.Equal(a.Env, b.Env) && maps.Equal(a.Headers, b.Headers)
}
