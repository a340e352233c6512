package statefs

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	sampleAgent  = "agt_0123456789abcdef"
	sampleServer = "srv_0123456789abcdef"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// says reports whether err mentions want, or is nil if want is empty.
func says(err error, want string) bool {
	return err == nil && want == "" || err != nil && want != "" && strings.Contains(err.Error(), want)
}

func openAt(t *testing.T, location string) *Dir {
	t.Helper()
	d, err := Open(location)
	must(t, err)
	t.Cleanup(func() { d.Close() })
	return d
}

// put writes a file as another program would.
func put(t *testing.T, path, text string) {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
}

func contents(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func TestSchemaMarker(t *testing.T) {
	for _, c := range []struct{ marker, config, refusal string }{
		{"", "", ""},
		{"3", "{}", ""},
		{"\uFEFF3\r\n", "{}", ""},
		{"", "{}", "schema 0, and this holm needs schema 3; upgrade it with: holm migrate"},
		{"2", "", "holm migrate"},
		{"4", "{}", "install a newer holm"},
		{"\n", "{}", "just the schema number"},
		{"-3", "{}", "just the schema number"},
		{"\xff\xfe3\x00", "{}", "UTF-8"},
	} {
		location := filepath.Join(t.TempDir(), "state")
		for name, text := range map[string]string{schemaFile: c.marker, configFile: c.config} {
			if text != "" {
				put(t, filepath.Join(location, name), text)
			}
		}
		d, err := Open(location)
		if err == nil {
			d.Close()
		}
		if c.marker+c.config == "" {
			c.marker = "3"
		}
		if marker := contents(filepath.Join(location, schemaFile)); !says(err, c.refusal) || marker != c.marker {
			t.Errorf("%+v: %v, and the marker is %q", c, err, marker)
		}
	}
}

// The sample is what this schema's releases wrote. Every later build must read all of it.
func TestSchema3OpensWhole(t *testing.T) {
	const sample = "testdata/schema3"
	location := t.TempDir()
	must(t, os.CopyFS(location, os.DirFS(sample)))
	old, saved := openAt(t, location), openAt(t, t.TempDir())
	config, configErr := old.Config()
	policy, policyErr := old.Policy(sampleAgent)
	must(t, errors.Join(configErr, policyErr))
	must(t, errors.Join(saved.SaveConfig(config), saved.SavePolicy(policy)))
	for _, name := range []string{schemaFile, configFile, policyFile(sampleAgent)} {
		if got := contents(saved.Path(name)); got == "" || got != contents(filepath.Join(sample, name)) {
			t.Errorf("%s is saved as:\n%s", name, got)
		}
	}
	server, _ := config.Server(sampleServer)
	agent, _ := config.Agent("coder")
	if _, found := config.Agent(sampleServer); found || server.Name != "files" || agent.ID != sampleAgent {
		t.Errorf("found %+v and %+v", server, agent)
	}
}

func TestLocation(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home)
	t.Setenv("HOME", home)
	t.Setenv("APPDATA", home)
	for override, want := range map[string]string{"": "steerholm", "elsewhere": "elsewhere"} {
		t.Setenv(EnvDir, override)
		if got, err := Location(); err != nil || filepath.Dir(got) != home || !strings.HasSuffix(got, want) {
			t.Errorf("%q: %s, %v", override, got, err)
		}
	}
}

func TestSessionSecret(t *testing.T) {
	d := openAt(t, t.TempDir())
	secret := func() []byte {
		s, err := d.SessionSecret()
		must(t, err)
		return s
	}
	first := secret()
	if !bytes.Equal(secret(), first) {
		t.Error("the secret changed")
	}
	put(t, d.Path(secretFile), "short")
	if next := secret(); len(next) != secretSize || bytes.Equal(next, first) {
		t.Errorf("a damaged secret became %x", next)
	}
}
