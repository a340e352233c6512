package cli

import (
	"cmp"
	"maps"
	"net/textproto"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/steerholm/holm/cli/internal/flags"
	"github.com/steerholm/holm/mcpproxy"
	"github.com/steerholm/holm/statefs"
	"github.com/steerholm/holm/svc/proc"
)

var serverFlags = append([]flags.Flag{
	{Name: "command", Value: "COMMAND", Help: "the command that starts a stdio server; no shell runs it"},
	{Name: "env", Value: "NAME[=VALUE]", Repeat: true, Help: "a variable for the command; NAME alone takes its value from yours"},
	{Name: "cwd", Value: "DIR", Help: "where the command runs (default: your home directory)"},
	{Name: "url", Value: "URL", Help: "the URL of a Streamable HTTP server"},
	{Name: "header", Value: "'NAME: VALUE'", Repeat: true, Help: "a header to send to the URL"},
	{Name: "timeout", Value: "DURATION", Help: "how long a call may go without progress (default 10m)"},
	{Name: "protocol", Value: "ERA", Help: "auto (the default), legacy (to 2025-11-25) or modern (2026-07-28)"},
	{Name: "pin", Help: "withhold new and changed tools until you run holm trust server"},
}, sandboxFlags...)

// applyServerFlags changes a server as the flags say. No error quotes a value.
func (in *invocation) applyServerFlags(s *statefs.Server) error {
	if err := in.applyTarget(s); err != nil {
		return err
	}
	switch {
	case s.Type == statefs.HTTP && (in.Has("env") || in.Has("cwd")):
		return usagef("--env and --cwd are for a server with a --command").withHint("pass credentials to a URL with --header")
	case s.Type == statefs.Stdio && in.Has("header"):
		return usagef("--header is for a server with a --url").withHint("pass credentials to a command with --env")
	}
	if in.Has("timeout") {
		if _, err := statefs.ParseDuration(in.Get("timeout")); err != nil {
			return usagef("--timeout: %v", err)
		}
		s.Timeout = in.Get("timeout")
	}
	switch era := statefs.Era(in.Get("protocol")); {
	case era == statefs.Legacy || era == statefs.Modern:
		s.Protocol = era
	case era == "auto":
		s.Protocol = ""
	case in.Has("protocol"):
		return usagef("--protocol must be auto, legacy or modern")
	}
	s.Pin = (s.Pin || in.Has("pin")) && !in.Has("no-pin")
	var envErr, headerErr error
	s.Env, envErr = merge(s.Env, in.All("env"), parseEnv)
	s.Headers, headerErr = merge(s.Headers, in.All("header"), parseHeader)
	return cmp.Or(envErr, headerErr, in.applyCwd(s), in.applySandbox(s))
}

// applyTarget sets the command or URL, and drops the other transport's settings.
func (in *invocation) applyTarget(s *statefs.Server) error {
	switch {
	case in.Has("command") && in.Has("url"):
		return usagef("give --command or --url, not both")
	case in.Has("command"):
		if _, err := proc.Split(in.Get("command")); err != nil {
			return usagef("--command: %v", err)
		}
		s.Type, s.Command, s.Path = statefs.Stdio, in.Get("command"), os.Getenv("PATH")
		s.URL, s.Headers = "", nil
	case in.Has("url"):
		if err := statefs.CheckURL(in.Get("url")); err != nil {
			return usagef("--url: %v", err)
		}
		if s.Type == statefs.HTTP && len(s.Headers) > 0 && origin(s.URL) != origin(in.Get("url")) {
			warnf("the server's headers will now be sent to %s; remove one with --unset NAME", origin(in.Get("url")))
		}
		s.Type, s.URL = statefs.HTTP, in.Get("url")
		s.Command, s.Path, s.Cwd, s.Env = "", "", "", nil
	}
	return nil
}

func origin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

// transportSettings names the settings that only the server's transport has.
func transportSettings(s statefs.Server) string {
	names := []string{"the command"}
	if s.Type == statefs.HTTP {
		names = []string{"the URL"}
	} else if s.Cwd != "" {
		names = append(names, "--cwd")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		names = append(names, "--env "+name)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		names = append(names, "--header "+name)
	}
	return strings.Join(names, ", ")
}

func (in *invocation) applyCwd(s *statefs.Server) (err error) {
	if !in.Has("cwd") {
		return nil
	}
	if s.Cwd = in.Get("cwd"); s.Cwd != "" {
		s.Cwd, err = existingDir("--cwd", s.Cwd)
	}
	return err
}

// existingDir returns the absolute path of a directory that a flag names.
func existingDir(flag, path string) (string, error) {
	path, err := absolutePath(path)
	if info, statErr := os.Stat(path); err != nil || statErr != nil || !info.IsDir() {
		return "", failf("%s: there is no directory %s", flag, path)
	}
	return path, nil
}

// absolutePath also expands a "~" that the shell has left, as it does after "=".
func absolutePath(path string) (string, error) {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		path = home + path[1:]
	}
	return filepath.Abs(path)
}

// merge returns a copy of values with the words of a repeatable flag added.
func merge(values map[string]string, words []string, parse func(string) (name, value string, err error)) (map[string]string, error) {
	merged, given := map[string]string{}, map[string]bool{}
	maps.Copy(merged, values)
	for _, word := range words {
		name, value, err := parse(word)
		if err != nil {
			return nil, err
		}
		if given[name] {
			return nil, usagef("%s is given twice", name)
		}
		merged[name], given[name] = value, true
	}
	return merged, nil
}

func parseEnv(word string) (name, value string, err error) {
	name, value, assigned := strings.Cut(word, "=")
	if !regexp.MustCompile(`^[A-Za-z_.-][A-Za-z0-9_.-]*$`).MatchString(name) {
		return "", "", usagef(`--env: a variable's name is letters, digits, "_", "-" or ".", and does not begin with a digit`).
			withHint("write --env NAME=VALUE")
	}
	if assigned {
		return name, value, nil
	}
	if value, assigned = os.LookupEnv(name); !assigned {
		if name != strings.ToUpper(name) { // more likely a secret that lost its name
			name = "NAME"
		}
		return "", "", usagef("--env %s has no value, and your environment has no such variable", name).withHint("write --env %s=VALUE", name)
	}
	return name, value, nil
}

func parseHeader(word string) (name, value string, err error) {
	name, value, found := strings.Cut(word, ":")
	value = strings.Trim(value, " \t")
	if !found {
		return "", "", usagef("--header needs a name, a colon and a value").withHint("for example: --header 'Authorization: Bearer TOKEN'")
	}
	if err := statefs.CheckHeader(name, value); err != nil {
		return "", "", usagef("--header: %v", err)
	}
	return textproto.CanonicalMIMEHeaderKey(name), value, nil
}

func unset(s *statefs.Server, names []string) error {
	s.Env, s.Headers = maps.Clone(s.Env), maps.Clone(s.Headers)
	for _, name := range names {
		if path, _ := absolutePath(name); s.Sandbox != nil && slices.Contains(slices.Concat(s.Sandbox.Read, s.Sandbox.Write), path) {
			s.Sandbox = withoutPath(s.Sandbox, path)
			continue
		}
		had := len(s.Env) + len(s.Headers)
		delete(s.Env, name)
		maps.DeleteFunc(s.Headers, func(header, _ string) bool { return strings.EqualFold(header, name) })
		if name, _, _ = strings.Cut(name, "="); len(s.Env)+len(s.Headers) == had {
			return failf("server %s has no variable or header named %q", s.Name, name).withHint("see them with: holm show server %s", quote(s.Name))
		}
	}
	return nil
}

// warnAboutServer points out what will probably not work as the owner expects.
func warnAboutServer(s statefs.Server) {
	if s.Type == statefs.HTTP {
		u, err := url.Parse(s.URL)
		if err == nil && u.Scheme == "http" && !mcpproxy.IsLoopback(u.Hostname()) && (len(s.Headers) > 0 || s.Target() != s.URL) {
			warnf("credentials will cross the network unencrypted, over plain http to %s; use https", u.Host)
		}
		return
	}
	words, err := proc.Split(s.Command)
	if err != nil {
		return
	}
	spec := proc.Spec{Path: s.Path, Dir: s.Cwd, Env: s.Env}
	if _, err := spec.Find(words[0]); err != nil {
		warnf("%s, so the server cannot start yet", s.Mask(err.Error()))
	}
	if i := slices.IndexFunc(words, isShellSyntax); i >= 0 {
		warnf("no shell runs the command, so %q is passed on as it is", s.Mask(words[i]))
	}
	here, _ := os.Getwd()
	for i, word := range words {
		if s.Cwd == "" && here != spec.WorkDir() && isRelativePath(word, i == 0) {
			warnf("%q is a relative path, and the server runs in %s; give the full path, or add --cwd %s", s.Mask(word), spec.WorkDir(), quote(here))
			break
		}
	}
}

func isShellSyntax(word string) bool {
	return slices.Contains([]string{"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}, word) || strings.HasPrefix(word, "$")
}

// isRelativePath guesses from a word's form, or else from a file of that name being here.
func isRelativePath(word string, program bool) bool {
	if strings.HasPrefix(word, "-") {
		_, word, _ = strings.Cut(word, "=")
	}
	first, _, nested := strings.Cut(filepath.ToSlash(word), "/")
	if word == "" || filepath.IsAbs(word) || program && !nested {
		return false
	}
	_, err := os.Stat(word)
	return first == "." || first == ".." || program || err == nil
}
