//go:build unix

package browser

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestOpenerGetsOnlyAPlainWebURL(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"xdg-open", "open"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\nprintf '<%s>' \"$@\" >\"$OPENED\"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
	t.Setenv("OPENED", pipe)
	t.Setenv("DISPLAY", ":none")

	const site = "https://auth.example/"
	for _, address := range []string{"file:///x", "-h", "app:" + site, site + "$(x)", site + "`x`", site + "a b", site + "'", site + ";x", site + "\n"} {
		if Open(address) == nil {
			t.Errorf("%q was opened", address)
		}
	}
	const good = site + "authorize?a=b%20c&d=e+f"
	if err := Open(good); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(pipe); string(got) != "<"+good+">" {
		t.Errorf("the opener got %q, %v", got, err)
	}
}
