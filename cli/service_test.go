package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/steerholm/holm/mcpproxy/control"
	"github.com/steerholm/holm/statefs"
)

// A daemon that a test starts is the test binary itself.
func init() {
	if slices.Contains(os.Args, runByFlag.String()) {
		os.Exit(Run(os.Args[1:]))
	}
}

func TestEnsureDaemonLeavesStdoutAlone(t *testing.T) {
	home := t.TempDir()
	t.Setenv(statefs.EnvDir, filepath.Join(home, "state"))
	for _, args := range [][]string{{"start", "--port", "0"}, {"stop"}} {
		if code := Run(args); code != 0 {
			t.Fatalf("%q exited with %d", args, code)
		}
	}
	defer Run([]string{"stop"})
	stdout, err := os.Create(filepath.Join(home, "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	defer func(was *os.File) { os.Stdout = was; stdout.Close() }(os.Stdout)
	os.Stdout = stdout

	in := new(invocation)
	defer in.finish(nil)
	promised := in.endpoint()
	for range 2 {
		if err, url := in.ensureDaemon(), in.endpoint(); err != nil || url != promised {
			t.Errorf("got %q, %v, want %q", url, err, promised)
		}
	}
	if text, _ := os.ReadFile(stdout.Name()); len(text) > 0 {
		t.Errorf("stdout has %q", text)
	}
}

func TestOnlyPlainHTTPIsWarnedOf(t *testing.T) {
	for certificate, want := range map[string]bool{"": true, "a.crt": false} {
		warned := false
		warnIfInClear(statefs.Endpoint{Host: "0.0.0.0", TLSCert: certificate}, func(string, ...any) { warned = true })
		if warned != want {
			t.Errorf("with the certificate %q: warned: %v", certificate, warned)
		}
	}
}

func TestAnotherProgramIsNotTakenForTheDaemon(t *testing.T) {
	dir, err := statefs.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer other.Close()
	daemon := &control.Status{URL: other.URL + "/mcp", Address: other.Listener.Addr().String()}
	commands, err := control.Listen(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer commands.Close()
	commands.Serve(func(control.Request) (*control.Status, error) { return daemon, nil })
	if err := (&service{dir: dir}).answers(daemon); err == nil || !strings.Contains(err.Error(), "another program") {
		t.Errorf("got %v", err)
	}
}
