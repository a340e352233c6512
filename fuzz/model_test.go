package fuzz

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/steerholm/holm/glob"
)

// A model matches by trying every way to share the value among the pattern's
// tokens. It has no code in common with the matcher.
type model struct {
	mode   glob.Mode
	tokens []string
	value  []rune
	// Which tokens, and which characters of the value, are part of a ".." segment.
	tokenClimbs, valueClimbs []bool
	failed                   map[[2]int]bool
}

var token = regexp.MustCompile(`(?s)\*+|\[!.[^\]]*\]|\[[^!][^\]]*\]|.`)

func modelMatch(pattern, value string, mode glob.Mode) bool {
	m := model{mode: mode, tokens: token.FindAllString(pattern, -1), value: []rune(value), failed: map[[2]int]bool{}}
	var spelled []rune
	for _, token := range m.tokens {
		r, ok := m.literal(token)
		if !ok {
			r = 'x'
		}
		spelled = append(spelled, r)
	}
	m.tokenClimbs, m.valueClimbs = climbing(spelled), climbing(m.value)
	return !strings.Contains(value, "\x00") && m.match(0, 0)
}

// match reports whether the tokens from p on match the value from v on.
func (m model) match(p, v int) bool {
	if p == len(m.tokens) {
		return v == len(m.value)
	}
	if m.failed[[2]int{p, v}] {
		return false
	}
	m.failed[[2]int{p, v}] = true // a success ends the search
	if m.wholeLevel(p) && p+1 < len(m.tokens) && m.match(p+2, v) || v == len(m.value) && m.finalLevels(p) {
		return true
	}
	if m.tokens[p][0] != '*' {
		return v < len(m.value) && m.reads(p, v) && m.match(p+1, v+1)
	}
	for ; !m.match(p+1, v); v++ {
		if v == len(m.value) || !m.reads(p, v) {
			return false
		}
	}
	return true
}

func (m model) wholeLevel(p int) bool {
	slash := func(p int) bool { return p < 0 || p == len(m.tokens) || m.separator([]rune(m.tokens[p])[0]) }
	return m.mode&glob.Flat == 0 && p < len(m.tokens) && strings.HasPrefix(m.tokens[p], "**") && slash(p-1) && slash(p+1)
}

// finalLevels reports whether the pattern from p on is "/**", once or more, after a directory.
func (m model) finalLevels(p int) bool {
	return p > 0 && m.wholeLevel(p+1) && (p+2 == len(m.tokens) || m.finalLevels(p+2))
}

func (m model) separator(r rune) bool {
	return m.mode&glob.Flat == 0 && (r == '/' || r == '\\' && m.mode&glob.Backslash != 0)
}

// literal returns the one character that a token such as "a" or "[*]" stands for.
func (m model) literal(token string) (rune, bool) {
	r := []rune(token)
	if len(r) == 3 && r[0] == '[' {
		return r[1], !m.separator(r[1])
	}
	return r[0], len(r) == 1 && token != "*" && token != "?"
}

func (m model) reads(p, v int) bool {
	token, r := m.tokens[p], m.value[v]
	spellings := []rune{r}
	if m.mode&glob.FoldCase != 0 {
		spellings = []rune{r, unicode.ToUpper(r), unicode.ToLower(r)}
	}
	switch char, literal := m.literal(token); {
	case m.mode&glob.Flat == 0 && m.valueClimbs[v] && !m.tokenClimbs[p]:
		return false
	case literal:
		return slices.Contains(spellings, char) || m.separator(r) && m.separator(char)
	case m.separator(r):
		return strings.HasPrefix(token, "**")
	case token[0] != '[':
		return true
	}
	members, negated := strings.CutPrefix(token[1:len(token)-1], "!")
	return slices.ContainsFunc(spellings, func(r rune) bool { return inClass([]rune(members), r) }) != negated
}

func inClass(members []rune, r rune) bool {
	if len(members) >= 3 && members[1] == '-' {
		return members[0] <= r && r <= members[2] || inClass(members[3:], r)
	}
	return len(members) > 0 && (members[0] == r || inClass(members[1:], r))
}

// A char is a character as a URL parser sees it, and the places of those that spelled it.
type char struct {
	r           rune
	first, last int
}

// climbing marks the characters from the first dot to the second of each ".." segment.
func climbing(text []rune) []bool {
	marks := make([]bool, len(text))
	var segment []char
	for _, c := range append(readAsURL(text), char{r: '/'}) {
		if !strings.ContainsRune(`/\?#`, c.r) {
			segment = append(segment, c)
			continue
		}
		if len(segment) == 2 && segment[0].r == '.' && segment[1].r == '.' {
			for i := segment[0].first; i <= segment[1].last; i++ {
				marks[i] = true
			}
		}
		segment = nil
	}
	return marks
}

func readAsURL(text []rune) (read []char) {
	var chars []char
	for i, r := range text {
		visible := func(r rune) bool { return r > ' ' }
		if slices.ContainsFunc(text[:i+1], visible) && slices.ContainsFunc(text[i:], visible) {
			chars = append(chars, char{r, i, i})
		}
	}
	vanishes := func(c char) bool { return strings.ContainsRune("\t\r\n", c.r) }
	for chars = slices.DeleteFunc(chars, vanishes); len(chars) > 0; chars = chars[1:] {
		c := chars[0]
		if c.r == '%' && len(chars) >= 3 {
			if n, err := strconv.ParseUint(string(chars[1].r)+string(chars[2].r), 16, 8); err == nil {
				c.r, c.last, chars = rune(n), chars[2].last, chars[2:]
			}
		}
		read = append(read, c)
	}
	return slices.DeleteFunc(read, vanishes)
}
