package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/svc/realpath"
)

// guarded returns the guard of home/state, for a server that runs in home/work.
func guarded(t *testing.T) (g *Guard, home string) {
	home = realpath.Guess("", t.TempDir())
	for _, dir := range []string{"state/policies", "work", "far/away"} {
		if err := os.MkdirAll(filepath.Join(home, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	g = &Guard{StateDirs: []string{filepath.Join(home, "state")}, Home: home, WorkDir: filepath.Join(home, "work"), Follow: realpath.Guess}
	return g, filepath.ToSlash(home)
}

func expectCovered(t *testing.T, g *Guard, want bool, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if g.Covers(text) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}

func TestGuardSpellings(t *testing.T) {
	g, home := guarded(t)
	url := "/" + strings.TrimPrefix(home, "/")
	expectCovered(t, g, true,
		home+"/state", home+"/state/", home+"//./state/config.json", home+"/state/new/file", " "+home+"/state\n",
		home+"/state\x00x", "x\x00/../../state/config.json", "file://"+url+"/state%00x",
		"../state/policies", "./../state", "missing/../../state", home+"/work/../state", "~/state/config.json",
		"file://"+url+"/state/config.json", "FILE:"+url+"/st%61te?x", "file://localhost"+url+"/work/%2e%2e/state#x")
	expectCovered(t, g, false,
		"", "~", home, home+"/state2", home+"/work/state", "state", "~state", home+"/state/../work", "file://"+url+"/work", "see "+home+"/state")
}

func TestGuardReadsANameWithASpaceAsAPath(t *testing.T) {
	g, _ := guarded(t)
	g.StateDirs = []string{filepath.Join(g.WorkDir, "my state")}
	expectCovered(t, g, true, "my state")
	expectCovered(t, g, false, "my notes")
	g.WorkDir = g.StateDirs[0]
	expectCovered(t, g, true, "my notes")
}

func TestGuardFollowsLinks(t *testing.T) {
	g, home := guarded(t)
	for link, target := range map[string]string{"in": "../state", "deep": "../state/policies", "dangling": "../state/new", "away": "../far/away", "loop": "loop"} {
		if err := os.Symlink(filepath.FromSlash(target), home+"/work/"+link); err != nil {
			t.Skip(err)
		}
	}
	expectCovered(t, g, true, "in/config.json", home+"/work/in", "~/work/dangling", "deep/../config.json", "away/../../state", "away/../in", "loop")
	expectCovered(t, g, false, "away/file", "in/../work")
}

func TestGuardNamesTheArgument(t *testing.T) {
	g, _ := guarded(t)
	for args, want := range map[string]string{
		`{"a":"x","b":"~/state"}`: "b", `{"a":[1,["~\/state"]]}`: "a", `{"a":[{"b":{"c":"~/state"}}]}`: "a.b.c", `{"a":"~/work","b":null}`: "",
	} {
		if got, found := g.Check(wire.Value(args).Object()); got != want || found != (want != "") {
			t.Errorf("%s: %q", args, got)
		}
	}
}
