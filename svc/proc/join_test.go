package proc

import (
	"slices"
	"strings"
	"testing"
)

func FuzzJoin(f *testing.F) {
	f.Add("npx\x00-y\x00a b\x00\x00it's\x00\"\x00~\x00~/x\x00$V")
	f.Add("C:\\Program Files\\x.exe\x00C:\\dir\\\x00\\\n\x00\t'")
	f.Fuzz(func(t *testing.T, joined string) {
		words := strings.Split(joined, "\x00")
		for _, escapes := range []bool{true, false} {
			if got, err := split(Join(words), "/home", escapes); words[0] != "" && !slices.Equal(got, words) {
				t.Errorf("%q came back as %q, %v", words, got, err)
			}
		}
	})
}
