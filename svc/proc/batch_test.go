package proc

import (
	"strings"
	"testing"
)

func TestIsBatch(t *testing.T) {
	for file, want := range map[string]bool{`C:\n\npx.cmd`: true, "A.BAT": true, "a.Cmd. .": true, "a.cmd.exe": false, "cmd": false} {
		if isBatch(file) != want {
			t.Errorf("%q: want %v", file, want)
		}
	}
}

func TestBatchLine(t *testing.T) {
	const file = `C:\R&D (x86)\$n\npx.cmd`
	for arg, want := range map[string]string{
		"-y": "-y", "@scope/pkg@1.2": "@scope/pkg@1.2", `C:\dir\`: `C:\dir\`,
		"": `""`, "a b": `"a b"`, "a&b": `"a&b"`, "a|b<c>^(!x!)": `"a|b<c>^(!x!)"`, "k=v,w;": `"k=v,w;"`, "$x": `"$x"`,
		"a\u00a0b": "\"a\u00a0b\"", `C:\a b\\`: `"C:\a b\\\\"`,
	} {
		got, err := batchLine(file, []string{arg})
		if want = `cmd.exe /d /v:off /s /c ""` + file + `" ` + want + `"`; got != want || err != nil {
			t.Errorf("got %s, %v, want %s", got, err, want)
		}
	}
	for _, arg := range []string{`secret"&x`, "secret%PATH%", "secret\nx", "secret\r", "secret\x1a", strings.Repeat("secret", 1400)} {
		if _, err := batchLine(file, []string{"-y", arg}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.20q: %v", arg, err)
		}
	}
	if _, err := batchLine(`C:\%x%\a.cmd`, nil); err == nil {
		t.Error("a variable in the file's path is accepted")
	}
}
