package glob

import (
	"strings"
	"testing"
)

const windows = Backslash | FoldCase

func TestMatch(t *testing.T) {
	type values = []string
	for _, c := range []struct {
		pattern string
		mode    Mode
		yes, no values
	}{
		{"", 0, values{""}, values{"a"}},
		{"/p/a", 0, values{"/p/a"}, values{"/p/A", "/p/a/", "x/p/a", "/p/ab", `\p\a`}},
		{"/p/*", 0, values{"/p/", "/p/.a", `/p/a\b`, "/p/a\nb"}, values{"/p", "/p/a/", "/p/a/b"}},
		{"a?c", 0, values{"aéc"}, values{"ac", "a/c", "abbc"}},
		{"/p/**", 0, values{"/p", "/p/", "/p/a/b"}, values{"/pq", "p/a"}},
		{"/**", 0, values{"/"}, values{"", "a"}},
		{"/p/**/x", 0, values{"/p/x", "/p/a/b/x"}, values{"/p/ax", "/px"}},
		{"**/x", 0, values{"x", "/x", "a/b/x"}, values{"ax"}},
		{"a/**/**", 0, values{"a", "a/b/c"}, values{"ab"}},
		{"a**/x", 0, values{"a/x", "ab/c/x"}, values{"ax"}},
		{"[a-c][!a-c]", 0, values{"ad", "cé"}, values{"da", "ab", "a/"}},
		{"[]a-][.-0]", 0, values{"].", "-0"}, values{"a/", "b."}},
		{"a[/]b", 0, nil, values{"a/b"}},
		{`[a{b,c}\*`, 0, values{`[a{b,c}\x`}, values{"[ab*"}},

		{"**", 0,
			values{"a..b", "...", "..a", "a/.", "100%", "%2e%2", "%252e%252e", "a/. ./b"},
			values{
				"..", "../a", "a/..", "a/../b", `a\..\b`, "a/..?q", "a/..#f", "a?..", "a/%2e%2E/b", "a/.%2e", "a%2f..%5cb",
				"a/.\t./b", "a/\r..\n/b", "a/%2\te./b", "a/.%09./b", " ../a", "a/.. ", "a\x00",
			}},
		{"/p/.*/x", 0, values{"/p/.a/x"}, values{"/p/../x"}},
		{"/p/??/x", 0, values{"/p/.a/x"}, values{"/p/../x"}},
		{"/p/[.a][.a]", 0, values{"/p/.a"}, values{"/p/.."}},
		{"/p/*..*", 0, values{"/p/a..b"}, values{"/p/.."}},
		{"../s/**", 0, values{"../s/a"}, values{"../s/..", "../s/../s/a", "%2e%2e/s/a"}},

		{"read*", Flat, values{"read", "read/a/..", "read\n"}, values{"Read", "read\x00"}},
		{"a?[!x]", Flat, values{"a//"}, nil},
		{"a/**", Flat, values{"a/"}, values{"a"}},
		{`C:\p\*`, windows, values{`c:/P\a`}, values{`C:\p\a\b`, `C:\p\a/b`, `C:\p\..`}},
		{`C:/p/**/[a-c]?`, windows, values{`C:\p\Bx`}, values{`C:\p\a\`}},
		{`[!a]`, windows, values{"b"}, values{"A", `\`}},

		// A matcher that backtracks would never finish this.
		{strings.Repeat("**a", 50) + "b", 0, nil, values{strings.Repeat("a", 5000)}},
	} {
		g := Compile(c.pattern, c.mode)
		for want, values := range map[bool]values{true: c.yes, false: c.no} {
			for _, value := range values {
				if g.Match(value) != want {
					t.Errorf("%q in mode %d on %q: want %v", c.pattern, c.mode, value, want)
				}
			}
		}
	}
}

func TestSplit(t *testing.T) {
	for _, c := range []struct {
		pattern   string
		mode      Mode
		dir, rest string
	}{
		{"/p/é/a*/b", 0, "/p/é/", "a*/b"},
		{"/p/[*][[]x]/[ab]", 0, "/p/*[x]/", "[ab]"},
		{"/p/a[?]", 0, "/p/a?", ""},
		{`C:\p\**`, windows, `C:\p\`, "**"},
		{`C:\p\**`, 0, "", `C:\p\**`},
	} {
		if dir, rest := Split(c.pattern, c.mode); dir != c.dir || rest != c.rest {
			t.Errorf("%q: %q and %q", c.pattern, dir, rest)
		}
	}
}
