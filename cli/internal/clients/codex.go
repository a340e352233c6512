package clients

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const codexPatience = 30 * time.Second

// A codexServer is an element of what "codex mcp list --json" prints.
type codexServer struct {
	Name      string
	Enabled   *bool
	Transport struct {
		definition
		Passed        []passedVariable   `json:"env_vars"`
		TokenVariable string             `json:"bearer_token_env_var"`
		Fixed         map[string]*scalar `json:"http_headers"`
		FromVariables map[string]string  `json:"env_http_headers"`
		Helper        string             `json:"http_headers_helper"`
	}
}

// A passedVariable is written as its name, or as an object with one.
type passedVariable struct{ Name string }

func (v *passedVariable) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &v.Name)
	}
	return json.Unmarshal(data, (*struct{ Name string })(v))
}

func (f *File) readCodex() error {
	doc, err := openTOML(f.read)
	f.doc = doc
	if err != nil || !exists(f.Path) {
		return err
	}
	servers, err := listCodex(filepath.Dir(f.Path))
	if errors.Is(err, exec.ErrNotFound) {
		servers, err = doc.unlisted(), nil
	}
	if len(servers) > maxEntries {
		return errTooMany
	}
	if doc.has(ownName) && !slices.ContainsFunc(servers, func(s codexServer) bool { return s.Name == ownName }) {
		servers = append(servers, doc.own())
	}
	limitsTools := func(line string) bool { return keyOf(line) == "enabled_tools" || keyOf(line) == "disabled_tools" }
	for _, s := range servers {
		lines, d := doc.linesOf(s.Name), s.definition()
		switch {
		case !doc.has(s.Name):
			d.stay = "it is not written as a table [mcp_servers.NAME] of its own"
		case slices.ContainsFunc(lines, limitsTools):
			d.IncludeTools = &[]string{} // the listing leaves them out
		}
		if s.Name == ownName && !doc.has(ownName) {
			f.Entries = append(f.Entries, Entry{Name: ownName, Skip: d.stay})
		} else {
			f.add(s.Name, strings.Join(lines, ""), d)
		}
	}
	return err
}

// listCodex runs in the config's own folder, so that no project's servers are listed.
func listCodex(dir string) (servers []codexServer, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), codexPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, codex, "mcp", "list", "--json")
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		// Its message quotes the line, which may hold a secret.
		if place := regexp.MustCompile(`(?:\.toml:|at line )(\d+)`).FindSubmatch(exit.Stderr); place != nil {
			return nil, fmt.Errorf("line %s: Codex refuses it; see why with: codex mcp list", place[1])
		}
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("codex mcp list --json failed: %w", err)
	case json.Unmarshal(out, &servers) != nil:
		return nil, errors.New("codex mcp list --json printed something other than a list of servers")
	}
	return servers, nil
}

var errNoCodex = errors.New("holm reads it through codex, which is not on PATH")

// unlisted names the servers that only Codex could describe.
func (d *tomlDocument) unlisted() (servers []codexServer) {
	for _, line := range d.lines {
		if name, sub, ok := serverOf(line); ok && sub == "" && name != ownName {
			s := codexServer{Name: name}
			s.Transport.unread = errNoCodex
			servers = append(servers, s)
		}
	}
	return servers
}

var ownValue = regexp.MustCompile(`^\s*url\s*=\s*["']([^"']*)|^[^#]*["'](Bearer [^"']*)|^\s*enabled\s*=\s*(false)`)

// own reads holm's table in the form that holm writes. Only Codex could find a key in another.
func (d *tomlDocument) own() codexServer {
	s := codexServer{Name: ownName}
	s.Transport.unread = errNoCodex
	for _, line := range d.linesOf(ownName) {
		switch groups := ownValue.FindStringSubmatch(line); {
		case groups == nil:
		case groups[1] != "":
			s.Transport.URL = groups[1]
		case groups[2] != "":
			s.Transport.Fixed, s.Transport.unread = map[string]*scalar{"Authorization": new(scalar(groups[2]))}, nil
		case groups[3] != "":
			s.Enabled = new(false)
		}
	}
	return s
}

func (s codexServer) definition() definition {
	t, d := s.Transport, s.Transport.definition
	d.Enabled, d.HeadersHelper = s.Enabled, t.Helper
	d.Environment, d.Env, d.Headers = d.Env, map[string]*scalar{}, map[string]*scalar{} // a fixed value wins over a passed one
	value := func(prefix, variable string) *scalar {
		value, set := os.LookupEnv(variable)
		if !set {
			d.unread = cmp.Or(d.unread, errUnset(variable))
		}
		return new(scalar(prefix + value))
	}
	for _, v := range t.Passed {
		d.Env[v.Name] = value("", v.Name)
	}
	maps.Copy(d.Headers, t.Fixed)
	for header, variable := range t.FromVariables {
		d.Headers[header] = value("", variable)
	}
	if t.TokenVariable != "" {
		d.Headers["Authorization"] = value("Bearer ", t.TokenVariable)
	}
	return d
}
