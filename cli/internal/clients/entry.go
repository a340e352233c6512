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
	"github.com/steerholm/holm/mcpproxy/bridge"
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

	unread error  // why some of it could not be read
	stay   string // a reason for Entry.Stay that lies outside the entry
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

// hidden says why only the client knows some of a definition's values.
func (d definition) hidden() error {
	switch {
	case d.unread != nil:
		return d.unread
	case d.EnvFile != "":
		return errors.New("it takes variables from an envFile")
	case d.HeadersHelper != "" || d.AuthProviderType != "" && d.AuthProviderType != "dynamic_discovery":
		return errors.New("the client computes its credentials")
	}
	return nil
}

// add takes note of an entry, of which text is the whole source.
func (f *File) add(name, text string, d definition) {
	x := &expander{syntax: f.variables, err: d.hidden()}
	s, err := f.server(d, x)
	err = cmp.Or(x.err, err)
	own, e := connectionTo(s), Entry{Name: name}
	// An entry that holds an access key is never copied into the state directory.
	leadsToHolm := holdsKey(fmt.Sprintln(text, s.Command, s.URL, s.Env, s.Headers)) || strings.HasPrefix(filepath.Base(own.Command), ownName)
	switch {
	case name == ownName && (leadsToHolm || isLoopback(s.URL)):
		f.Holm, own.Disabled = own, d.disabled()
		if !holdsKey(own.Key) {
			own.Hidden = x.err
		}
		own.Displaced = f.displaced(d, s)
		return
	case leadsToHolm:
		e.Idle, e.Skip = true, "it leads to holm"
	case d.disabled():
		e.Idle, e.Skip = true, "it is disabled"
	case err != nil:
		e.Skip = err.Error()
	case d.IncludeTools != nil || len(d.ExcludeTools)+len(d.DisabledTools) > 0:
		e.Server, e.Stay = s, "the client limits its tools, and a grant of the whole server would not"
	case d.SandboxEnabled:
		e.Server, e.Stay = s, "the client runs it in a sandbox"
	default:
		e.Server, e.Stay = s, d.stay
	}
	f.Entries = append(f.Entries, e)
}

// displaced includes Codex's other headers, as they share one statement with the key.
func (c Client) displaced(d definition, s statefs.Server) (settings []string) {
	if d.HeadersHelper != "" {
		settings = append(settings, "the headers helper")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		if c.Name == codex && name != "Authorization" {
			settings = append(settings, "the header "+name)
		}
	}
	return settings
}

func holdsKey(text string) bool { return keys.Mask(text) != text }

// server returns what it can of a definition even with an error.
func (c Client) server(d definition, x *expander) (statefs.Server, error) {
	if d.HTTPURL != "" || d.URL != "" {
		return remoteServer(d, x)
	}
	var words []string
	for _, word := range slices.Concat([]scalar(d.Command), d.Args) {
		words = append(words, x.expand(string(word)))
	}
	if len(d.Command) == 0 || words[0] == "" {
		return statefs.Server{}, errors.New("it has neither a command nor a URL")
	}
	if line, err := proc.Split(words[0]); err == nil && c.Name == cursor && len(words) == 1 && !filepath.IsAbs(words[0]) {
		words = line // Cursor takes a whole command line too
	}
	words[0] = fromHome(words[0])
	s := statefs.Server{Type: statefs.Stdio, Command: proc.Join(words), Cwd: fromHome(x.expand(d.Cwd)), Env: x.expandAll(d.Env, d.Environment)}
	_, err := proc.Split(s.Command)
	return s, cmp.Or(err, checkPlace(s, words))
}

func remoteServer(d definition, x *expander) (statefs.Server, error) {
	s := statefs.Server{Type: statefs.HTTP, URL: x.expand(cmp.Or(d.HTTPURL, d.URL)), Headers: map[string]string{}}
	for name, value := range x.expandAll(d.Headers) {
		if name = textproto.CanonicalMIMEHeaderKey(name); name != "Accept" && name != "Content-Type" { // holm sends its own
			s.Headers[name] = value
		}
	}
	address, _, _ := strings.Cut(s.URL, "?")
	if untyped := (d.Type == "" || d.Type == "remote") && d.HTTPURL == ""; d.Type == "sse" || untyped && path.Base(address) == "sse" {
		return s, errors.New("it uses the old HTTP+SSE transport")
	}
	return s, cmp.Or(statefs.CheckURL(s.URL), s.Check())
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

// connectionTo reads a server as if it were holm's entry.
func connectionTo(s statefs.Server) *Connection {
	if words, _ := proc.Split(s.Command); len(words) == 2 && words[1] == bridgeWord {
		return &Connection{Command: words[0], Key: s.Env[bridge.KeyVariable], StateDir: s.Env[statefs.EnvDir]}
	}
	return &Connection{URL: s.URL, Key: strings.TrimPrefix(s.Headers["Authorization"], "Bearer ")}
}

func isLoopback(address string) bool {
	u, err := url.Parse(address)
	return err == nil && statefs.IsLoopback(u.Hostname())
}

// Same reports whether two servers run the same command, or reach the same URL, in the same way.
func Same(a, b statefs.Server) bool {
	wordsA, _ := proc.Split(a.Command)
	wordsB, _ := proc.Split(b.Command)
	return slices.Equal(wordsA, wordsB) && a.URL == b.URL && a.Cwd == b.Cwd && maps.Equal(a.Env, b.Env) && maps.Equal(a.Headers, b.Headers)
}
