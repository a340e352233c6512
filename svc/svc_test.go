package svc

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// A fake is a manager's tool, and all that is on PATH.
type fake struct {
	t   *testing.T
	dir string
}

// The fake fails once for each file that is named after a word of its command line.
const fakeScript = `#!/bin/sh
echo "$*" >>"$PATH/calls"
for word; do
	if [ -s "$PATH/fail-${word#/}" ]; then : >"$PATH/fail-${word#/}"; echo no way; exit 5; fi
done
`

func eachManager(t *testing.T, test func(*testing.T, *Manager, fake)) {
	if runtime.GOOS == "windows" {
		t.Skip("the fakes are shell scripts")
	}
	dir := t.TempDir()
	for _, m := range []*Manager{systemd(dir), launchd(dir, 501), taskScheduler(filepath.Join(dir, "task.xml"), "me", "S-1")} {
		t.Run(m.Name, func(t *testing.T) {
			f := fake{t, t.TempDir()}
			t.Setenv("PATH", f.dir)
			if m.Running() {
				t.Fatal("it runs without its tool")
			}
			must(t, os.WriteFile(filepath.Join(f.dir, m.tool), []byte(fakeScript), 0o700))
			test(t, m, f)
		})
	}
}

func (f fake) failOnce(word string) {
	must(f.t, os.WriteFile(filepath.Join(f.dir, "fail-"+strings.TrimPrefix(word, "/")), []byte("1"), 0o600))
}

func (f fake) calls(m *Manager) string {
	text, _ := os.ReadFile(filepath.Join(f.dir, "calls"))
	return strings.NewReplacer(m.File, "FILE", launchdLabel, "L", "--user ", "", "\n", "; ").Replace(strings.TrimSpace(string(text)))
}

func TestLifecycle(t *testing.T) {
	want := map[string]string{
		"systemd": "daemon-reload; enable steerholm.service; start steerholm.service; show-environment; stop steerholm.service; " +
			"show-environment; disable steerholm.service; daemon-reload",
		"launchd": "enable gui/501/L; bootstrap gui/501 FILE; bootstrap gui/501 FILE; kickstart gui/501/L; " +
			"print gui/501; print gui/501/L; bootout gui/501/L; print gui/501",
		"schtasks": "/Create /TN Steerholm-S-1 /XML FILE /F; /Run /TN Steerholm-S-1; /Query; /Query /TN Steerholm-S-1; /End /TN Steerholm-S-1; " +
			"/Query; /Delete /TN Steerholm-S-1 /F",
	}
	eachManager(t, func(t *testing.T, m *Manager, f fake) {
		must(t, m.Stop()) // of nothing, which asks nothing of the manager
		must(t, m.Unregister())
		f.failOnce("bootstrap")
		_, err := m.Register([]string{"/bin/holm", "serve"})
		must(t, err)
		must(t, m.Start())
		must(t, m.Stop())
		must(t, m.Unregister())
		if got := f.calls(m); got != want[m.Name] || m.Registered() {
			t.Errorf("registered: %v, after: %s", m.Registered(), got)
		}
	})
}

func TestFailedRegistrationIsUndone(t *testing.T) {
	eachManager(t, func(t *testing.T, m *Manager, f fake) {
		for range 2 { // with no service, then with an older one
			before, missing := os.ReadFile(m.File)
			f.failOnce("enable")
			f.failOnce("/Create")
			undo, err := m.Register([]string{"/new/holm"})
			if err == nil || !strings.Contains(err.Error(), "no way") {
				t.Errorf("got %v", err)
			}
			must(t, undo())
			if after, err := os.ReadFile(m.File); string(after) != string(before) || (err == nil) != (missing == nil) {
				t.Errorf("left %q, %v", after, err)
			}
			_, err = m.Register([]string{"/old/holm"})
			must(t, err)
		}
	})
}

func TestLineBreaksAreRefused(t *testing.T) {
	eachManager(t, func(t *testing.T, m *Manager, f fake) {
		for _, c := range [][2]string{{"/a\nExecStartPre=/b", ""}, {"/a\xff", ""}, {"/a", ":/b\n"}} {
			t.Setenv("PATH", f.dir+c[1])
			if _, err := m.Register([]string{c[0]}); err == nil || m.Registered() {
				t.Errorf("%q: %v", c, err)
			}
		}
	})
}

func TestTaskThatStaysIsNotForgotten(t *testing.T) {
	eachManager(t, func(t *testing.T, m *Manager, f fake) {
		_, err := m.Register([]string{"/bin/holm"})
		must(t, err)
		f.failOnce("/Delete")
		f.failOnce("disable")
		if err, stays := m.Unregister(), m.Name == "schtasks"; (err != nil) != stays || m.Registered() != stays {
			t.Errorf("registered: %v, %v", m.Registered(), err)
		}
	})
}
