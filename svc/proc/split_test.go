package proc

import (
	"slices"
	"strings"
	"testing"
)

// commands gives no words for one that is refused.
var commands = []struct {
	text    string
	windows bool
	words   []string
}{
	{" a\tb\r\n", false, []string{"a", "b"}},
	{`a 'b "c\' "d 'e" f''"g"h ""`, false, []string{"a", `b "c\`, "d 'e", "fgh", ""}},
	{`a\ b \' "\"\\\$\n"`, false, []string{"a b", "'", `"\$\n`}},
	{"a \\\n b\\\nc", false, []string{"a", "bc"}},
	{`~/a ~ ~b a~ '~' \~ ~/"c d"`, false, []string{"/h o/a", "/h o", "~b", "a~", "~", "~", "/h o/c d"}},
	{"a;b | $C `d` * #e", false, []string{"a;b", "|", "$C", "`d`", "*", "#e"}},
	{`"C:\a b\" ~\c d\`, true, []string{`C:\a b\`, `/h o\c`, `d\`}},
	{" ", false, nil},
	{`'' hunter2`, false, nil},
	{`a "hunter2`, false, nil},
	{`a hunter2\`, false, nil},
	{"a hunter2\x00", false, nil},
}

func TestSplit(t *testing.T) {
	for _, c := range commands {
		words, err := split(c.text, "/h o", !c.windows)
		if !slices.Equal(words, c.words) || (err == nil) != (c.words != nil) || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %q, %v", c.text, words, err)
		}
	}
}

func FuzzSplit(f *testing.F) {
	for _, c := range commands {
		f.Add(c.text, !c.windows)
	}
	f.Fuzz(func(t *testing.T, command string, escapes bool) {
		words, err := split(command, "/h o", escapes)
		if err != nil {
			return
		}
		plain := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\r\n", r) })
		if words[0] == "" || !strings.ContainsAny(command, `'"\~`) && !slices.Equal(words, plain) {
			t.Errorf("got %q", words)
		}
		var quoted string
		for _, word := range words {
			quoted += " '" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
		}
		if again, err := split(quoted, "/h o", escapes); !slices.Equal(again, words) {
			t.Errorf("%q, once quoted, splits into %q, %v", words, again, err)
		}
	})
}
