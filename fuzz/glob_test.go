package fuzz

import (
	"math/rand/v2"
	"net/url"
	"path"
	"strings"
	"testing"
	"unicode"

	"github.com/steerholm/holm/glob"
)

var modes = []glob.Mode{0, glob.Flat, glob.Backslash | glob.FoldCase}

// maxLength keeps the model quick.
const maxLength = 100

func checkAgainstModel(t *testing.T, pattern, value string) (matches int) {
	for _, mode := range modes {
		// Beyond ASCII, letters have more than two cases.
		if mode&glob.FoldCase != 0 && strings.ContainsFunc(pattern+value, func(r rune) bool { return r > unicode.MaxASCII }) {
			continue
		}
		got := glob.Compile(pattern, mode).Match(value)
		if got != modelMatch(pattern, value, mode) {
			t.Fatalf("%q in mode %d on %q: %v, unlike the model", pattern, mode, value, got)
		}
		if got {
			matches++
		}
	}
	return matches
}

func FuzzGlobModel(f *testing.F) {
	f.Add("/p/**/v?.[!a-c]", "/p/a/vé.h")
	f.Add(`../[*]\**`, `../*\a/%2e%2E/b`)
	f.Add("*/.\t./[]", "a/.\t./[]")
	f.Fuzz(func(t *testing.T, pattern, value string) {
		if len(pattern) <= maxLength && len(value) <= maxLength {
			checkAgainstModel(t, pattern, value)
		}
	})
}

// Random bytes seldom match each other, so this fills in a pattern's wildcards to make its value.
func TestGlobModelOnNearMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	fillers := []string{"", "", "a", "A", "é", "/", "/", `\`, ".", "..", "%2e", "%2f", "%", "\t", " ", "#", "]", "!"}
	wildcards := []string{"*", "**", "/**", "**/", "?", "[", "[.]", "[!a]", "[.-a]", "[/]"}
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	matches := 0
	for range 10_000 {
		var pattern, value string
		for range random.IntN(7) {
			if filler := pick(fillers); random.IntN(2) == 0 {
				pattern, value = pattern+filler, value+filler
			} else {
				pattern, value = pattern+pick(wildcards), value+filler+pick(fillers[:random.IntN(len(fillers))+1])
			}
		}
		matches += checkAgainstModel(t, pattern, value)
	}
	if matches < 5000 {
		t.Errorf("only %d matches were compared", matches)
	}
}

func FuzzGlobStaysInside(f *testing.F) {
	for _, value := range []string{"a/b", "../x", `a\..\..\x`, "%2e%2e/x", "..%2fx", ".\t./x", "..?x", ".. "} {
		f.Add("**", value)
		f.Add(".*/?", value)
	}
	const dir = "/p/q/"
	f.Fuzz(func(t *testing.T, pattern, value string) {
		// A pattern may lead out by itself, with a ".." however it is spelled.
		if value = dir + value; strings.Count(pattern, ".")+strings.Count(pattern, "%") > 1 || !glob.Compile(dir+pattern, 0).Match(value) {
			return
		}
		asURL := strings.NewReplacer("\t", "", "\n", "", "\r", "").Replace(strings.TrimRight(value, " "))
		asURL = asURL[:strings.IndexAny(asURL+"?", "?#")]
		for _, reading := range []string{value, asURL} {
			decoded, err := url.PathUnescape(reading)
			if err != nil {
				decoded = reading
			}
			for _, p := range []string{reading, decoded, strings.ReplaceAll(decoded, `\`, "/")} {
				if !strings.HasPrefix(path.Clean(p)+"/", dir) {
					t.Errorf("%q matches, and can be read as %q", value, path.Clean(p))
				}
			}
		}
	})
}

func FuzzGlobQuote(f *testing.F) {
	f.Add("/a*/[b]/**/../?[!", "/ax/b/../x[!")
	f.Fuzz(func(t *testing.T, text, other string) {
		text, other = string([]rune(text)), string([]rune(other)) // patterns are Unicode
		g := glob.Compile(glob.Quote(text), 0)
		if g.Match(text) == strings.Contains(text, "\x00") || g.Match(other) && other != text {
			t.Errorf("%q does not match just %q", glob.Quote(text), text)
		}
		if dir, rest := glob.Split(glob.Quote(text), 0); dir != text || rest != "" {
			t.Errorf("it splits into %q and %q", dir, rest)
		}
	})
}
