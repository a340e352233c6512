package svc

import (
	"bytes"
	"encoding/binary"
	"encoding/xml"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestUnitQuoting(t *testing.T) {
	for program, want := range map[string]string{
		"/opt/a b/100%h/$HOME/a&b": `"/opt/a b/100%%h/$HOME/a&b" "serve" "$$x%%"`,
		`/o'b/"\$x`:                `"/bin/sh" "-c" "exec \"$$0\" \"$$@\"" "/o'b/\"\\$$x" "serve" "$$x%%"`,
	} {
		unit, err := systemdUnit([]string{program, "serve", "$x%"}, `/a b:/%h/$y/"\`)
		must(t, err)
		if want = "\nExecStart=" + want + "\n" + `Environment="PATH=/a b:/%%h/$y/\"\\"` + "\n"; !strings.Contains(string(unit), want) {
			t.Errorf("no %s in:\n%s", want, unit)
		}
	}
}

// systemd-analyze also checks that the program, as it reads the path, exists.
func TestSystemdAcceptsTheUnit(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	verify := func(program string) ([]byte, error) {
		unit, err := systemdUnit([]string{program, "serve", "--run-by", "systemd"}, dir+`/a b:/%z/$y/"\`)
		must(t, err)
		file := filepath.Join(dir, "steerholm.service")
		must(t, os.WriteFile(file, unit, 0o644))
		cmd := exec.Command("systemd-analyze", "--user", "verify", "--man=no", "--recursive-errors=no", file)
		cmd.Env = []string{"HOME=" + dir, "XDG_RUNTIME_DIR=" + dir}
		return cmd.CombinedOutput()
	}
	if out, err := verify("/bin/sh"); bytes.Contains(out, []byte("unrecognized option")) || bytes.Contains(out, []byte("Failed to initialize manager")) {
		t.Skipf("%v: %s", err, out)
	}
	for _, name := range []string{"a b", "100%h", "$HOME", "${x}", "a&b;é", "o'brien", `"\`} {
		program := filepath.Join(dir, name)
		must(t, os.WriteFile(program, nil, 0o700))
		if out, err := verify(program); err != nil || bytes.Contains(out, []byte("steerholm.service")) {
			t.Errorf("%s: %v: %s", name, err, out)
		}
	}
	if _, err := verify(filepath.Join(dir, "missing")); err == nil {
		t.Error("a missing program passes, so the others prove nothing")
	}
}

func TestPlistKeepsText(t *testing.T) {
	words := []string{`/a b/100%s/$HOME/a&b/<'">é`, "serve"}
	text, err := launchdPlist(words, "/x&y:</string>")
	must(t, err)
	var plist struct {
		Words []string `xml:"dict>array>string"`
		Path  string   `xml:"dict>dict>string"`
	}
	must(t, xml.Unmarshal(text, &plist))
	if !slices.Equal(plist.Words, words) || plist.Path != "/x&y:</string>" {
		t.Errorf("got %+v", plist)
	}
}

func TestTaskKeepsText(t *testing.T) {
	const program, account = `C:\a b\100%\$HOME\a&b\é😀\holm.exe`, `R&D\zoë`
	data, err := taskXML([]string{program, "serve", "--run-by", "schtasks"}, account)
	must(t, err)
	units := make([]uint16, len(data)/2)
	must(t, binary.Read(bytes.NewReader(data), binary.LittleEndian, units))
	text, marked := strings.CutPrefix(string(utf16.Decode(units)), "\uFEFF")
	in := xml.NewDecoder(strings.NewReader(text))
	in.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	type task struct {
		Trigger   string `xml:"Triggers>LogonTrigger>UserId"`
		Principal string `xml:"Principals>Principal>UserId"`
		Limit     string `xml:"Settings>ExecutionTimeLimit"`
		Command   string `xml:"Actions>Exec>Command"`
		Arguments string `xml:"Actions>Exec>Arguments"`
	}
	var got task
	must(t, in.Decode(&got))
	if want := (task{account, account, "PT0S", `"` + program + `"`, "serve --run-by schtasks"}); got != want || !marked {
		t.Errorf("got %+v; byte order mark: %v", got, marked)
	}
	for _, words := range [][]string{{`C:\%TEMP%\holm.exe`}, {"holm.exe", "a b"}, {"holm.exe", "%x"}} {
		if _, err := taskXML(words, account); err == nil {
			t.Errorf("%q is accepted", words)
		}
	}
}
