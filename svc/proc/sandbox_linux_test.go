package proc

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// scratchHome makes a home that holds these files. "NAME -> TARGET" is a link,
// "NAME: TEXT" has that text, and ~ in either stands for the home.
func scratchHome(t *testing.T, files ...string) string {
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Setenv("HOME", home)
	for _, file := range append(files, ".steerholm/config.json", ".ssh/id: private", "work/note: note", "docs/page: page") {
		file, target, isLink := strings.Cut(strings.ReplaceAll(file, "~", home), " -> ")
		name, text, _ := strings.Cut(file, ": ")
		path := filepath.Join(home, name)
		if must(t, os.MkdirAll(filepath.Dir(path), 0o700)); isLink {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(text), 0o700))
		}
	}
	return home
}

func boxIn(home string) *Sandbox {
	return &Sandbox{Read: []string{home + "/docs"}, Write: []string{home + "/work"}, Private: home + "/private", Never: home + "/.steerholm"}
}

func TestWhatAProgramBringsIntoItsSandbox(t *testing.T) {
	for name, c := range map[string]struct {
		command string
		files   []string
		gets    string // below the home, sorted
	}{
		"a script alone":   {"~/project/run", []string{"project/run: #!/bin/sh", "project/.env"}, "project/run"},
		"sh and a script":  {"sh -e ~/project/run ~/.ssh/id", []string{"project/run"}, "project/run"},
		"a file as data":   {"cat ~/.ssh/id", nil, ""},
		"a folder as data": {"sh ~/.ssh", nil, ""},
		"~/bin":            {"~/bin/run", []string{"bin/run", "bin/other", "lib/x"}, "bin/run"},
		"~/.local/bin":     {"~/.local/bin/run", []string{".local/bin/run", ".local/lib/x", ".local/share/keyrings/x"}, ".local/bin .local/bin/run .local/lib"},
		"a prefix's keys":  {"~/app/bin/run", []string{"app/bin/run", "app/ssl/key.pem"}, "app/bin app/bin/run"},
		"an npm package": {"~/p/node_modules/.bin/run", []string{"p/node_modules/.bin/run -> ../a/cli.js", "p/node_modules/a/cli.js", "p/.env"},
			"p/node_modules p/node_modules/a/cli.js"},
		"a venv": {"~/venv/bin/run", []string{"venv/bin/run: #!~/venv/bin/python", "venv/bin/python -> ~/py/bin/python3", "venv/pyvenv.cfg", "venv/lib/x", "py/bin/python3", "py/lib/x"},
			"py/bin py/bin/python3 py/lib venv/bin venv/bin/run venv/lib venv/pyvenv.cfg"},
		// Each of these could be the work of the server's last run.
		"a planted interpreter": {"~/work/run", []string{"work/run: #!~/.ssh/id"}, ""},
		"a planted script":      {"sh ~/work/run", []string{"work/run -> ~/.ssh/id"}, ""},
		"a planted folder":      {"sh ~/work/sub/id", []string{"work/sub -> ../.ssh"}, ""},
		"a planted second link": {"sh ~/run", []string{"run -> work/run", "work/run -> ~/.ssh/id"}, ""},
		"a planted library":     {"~/app/bin/run", []string{"app/bin/run", "app/lib -> ~/work/lib", "work/lib -> ~/.ssh"}, "app/bin app/bin/run"},
		"a loop":                {"sh ~/run", []string{"run -> run"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			home := scratchHome(t, c.files...)
			spec, words := Spec{Path: "/usr/bin:/bin", Sandbox: boxIn(home)}, strings.Fields(strings.ReplaceAll(c.command, "~", home))
			must(t, spec.Sandbox.prepare())
			file, err := spec.Find(words[0])
			must(t, err)
			all, err := spec.accesses(file, words)
			must(t, err)
			var got []string
			for _, a := range all[4:] { // after docs, work and the private two
				if rest, inHome := strings.CutPrefix(a.Path, home); inHome {
					got = append(got, strings.TrimPrefix(rest, "/"))
				}
				if a.Write && !slices.Contains(devices, a.Path) {
					t.Errorf("it can write %s", a.Path)
				}
			}
			if slices.Sort(got); strings.Join(slices.Compact(got), " ") != c.gets {
				t.Errorf("it gets %q, want %q", got, c.gets)
			}
		})
	}
}

func TestASandboxThatWouldBeWiderDoesNotStart(t *testing.T) {
	for name, c := range map[string]struct{ read, file, cause string }{
		"the state":          {read: "/.steerholm", cause: "state directory"},
		"a file in it":       {read: "/.steerholm/config.json", cause: "state directory"},
		"a folder above":     {read: "", cause: "state directory"},
		"a path now a link":  {read: "/work/sub", file: "work/sub -> ~/.ssh", cause: "link"},
		"a path now gone":    {read: "/gone", cause: "does not exist"},
		"its home is a link": {read: "/docs", file: "private/home -> ~/.ssh", cause: "link"},
	} {
		t.Run(name, func(t *testing.T) {
			home := scratchHome(t, cmp.Or(c.file, "unused"))
			box := boxIn(home)
			box.Read = []string{home + c.read}
			if p, err := Start(Spec{Command: "true", Sandbox: box}); err == nil {
				p.Stop()
				t.Error("it started")
			} else if !strings.Contains(err.Error(), c.cause) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestALinkThatAppearsAfterTheCheckIsRefused(t *testing.T) {
	home := scratchHome(t, "work/sub -> ~/.ssh")
	if err := allow(0, access{Path: home + "/work/sub/id"}, readRights); err != unix.ELOOP && err != unix.ENOSYS {
		t.Errorf("got %v", err)
	}
}

func TestRestrictionsFollowTheKernel(t *testing.T) {
	for _, abi := range []int{-1, 1, 2} { // -1 is a kernel without Landlock
		if _, err := restrictions(abi); err == nil || !strings.Contains(err.Error(), "Linux 6.2") {
			t.Errorf("ABI %d: %v", abi, err)
		}
	}
	// A kernel refuses a right that it does not know.
	for abi, want := range map[int][2]uint64{3: {0x7fff}, 4: {0x7fff}, 5: {0xffff}, 6: {0xffff, 3}, 8: {0xffff, 3}, 9: {0x1ffff, 3}} {
		if got, err := restrictions(abi); err != nil || [2]uint64{got.Handled_access_fs, got.Scoped} != want {
			t.Errorf("ABI %d: %+v, %v", abi, got, err)
		}
	}
}

func TestASandboxConfines(t *testing.T) {
	abi, _, _ := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if int(abi) < leastABI {
		t.Skip("this kernel cannot enforce a sandbox")
	}
	attempts := map[string]bool{
		"cat $U/docs/page": true, "cat /etc/passwd": true, "echo >$U/work/new": true, "mkdir $U/work/d && mv $U/work/note $U/work/d": true,
		"echo >$HOME/x": true, "echo >$TMPDIR/x": true, "echo >/dev/null": true,
		"cat $U/.ssh/id": false, "ls $U": false, "cat $U/.steerholm/config.json": false, "echo >$U/new": false,
		"echo >$U/docs/page": false, "rm $U/docs/page": false, "ln $U/.ssh/id $U/work/hard": false,
		"ln -s $U/.ssh $U/work/soft; cat $U/work/soft/id": false, "cat /proc/$PPID/root/$U/.ssh/id": false,
		"mv $HOME $U/work/home": false, "mknod $U/work/null c 1 3": false, "kill -0 $PPID": abi < 6,
	}
	var script string
	for attempt := range attempts {
		script += "(" + attempt + ") >/dev/null 2>&1 && echo '" + attempt + "'\n"
	}
	home := scratchHome(t, "try: #!/bin/sh\n"+script)
	p := start(t, Spec{Command: Join([]string{home + "/try"}), Env: map[string]string{"U": home}, Sandbox: boxIn(home)})
	defer p.Stop()
	out, err := io.ReadAll(p.Stdout)
	must(t, err)
	for attempt, want := range attempts {
		if slices.Contains(strings.Split(string(out), "\n"), attempt) != want {
			t.Errorf("%s: success should be %v", attempt, want)
		}
	}
}
