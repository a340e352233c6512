package author

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/steerholm/holm/statefs"
)

func TestQuoteSurvivesEveryShell(t *testing.T) {
	texts := []string{"", "a b", "it's", `"$(id)" $HOME \n`, "`id`;#", "~", "=ls", "*", "{a,b}", "!!", "a\nb", "-\t%s\\'\"!1", "\x1b[2J\u202e\u0085é"}
	script := `printf '%s\0'`
	for _, text := range texts {
		script += " " + Quote(text)
	}
	if strings.ContainsFunc(script, isHidden) {
		t.Errorf("%q cannot be shown", script)
	}
	for _, shell := range []string{"sh", "dash", "bash", "zsh"} {
		if _, err := exec.LookPath(shell); err != nil || runtime.GOOS == "windows" {
			continue
		}
		if out, err := exec.Command(shell, "-c", script).Output(); string(out) != strings.Join(texts, "\x00")+"\x00" {
			t.Errorf("%s: %q, %v", shell, out, err)
		}
	}
}

func TestTypable(t *testing.T) {
	planted := func(path string) (string, error) { return strings.Replace(path, "/link", "/elsewhere", 1), nil }
	if !Typable(rules("a path=/p/** ask; a q=re:re:x !q"), planted) {
		t.Error("ordinary rules cannot be typed")
	}
	for _, odd := range [][]statefs.Rule{
		rules("a ask; a"), rules("a path=/link/**"), rules("a q=re:("), {{Name: "a\x00b"}}, {{Name: "a\n"}},
		{{Name: "a", Policies: []statefs.ArgPolicy{{Arg: "x=y", Match: statefs.Glob}}}},
		{{Name: "a", Policies: []statefs.ArgPolicy{{Arg: "x", Match: statefs.Glob, Pattern: "re:"}}}},
	} {
		if Typable(odd, planted) {
			t.Errorf("%+v", odd)
		}
	}
}
