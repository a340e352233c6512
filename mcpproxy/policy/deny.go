package policy

import (
	"math"
	"math/big"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/steerholm/holm/glob"
	"github.com/steerholm/holm/statefs"
)

// A waryRule is a rule as a deny rule reads it: generously. Where an allow rule
// fails on what it cannot be sure of, this fires.
type waryRule struct {
	name *waryPattern
	args []*waryPattern
}

// A waryPattern has a regex or globs, or neither if it does not compile.
type waryPattern struct {
	source statefs.ArgPolicy
	regex  *regexp.Regexp
	globs  []*glob.Glob
	isPath bool // the glob is an absolute path
	isName bool // of a tool or a prompt, which has no other spellings
}

func compileWary(source statefs.Rule) *waryRule {
	r := &waryRule{name: &waryPattern{globs: []*glob.Glob{glob.Compile(source.Name, glob.Flat|glob.FoldCase)}, isName: true}}
	if source.About() == statefs.KindResource {
		r.name = compileWaryPattern(statefs.ArgPolicy{Match: statefs.Glob, Pattern: source.Name})
	}
	for _, p := range source.Policies {
		r.args = append(r.args, compileWaryPattern(p))
	}
	return r
}

func compileWaryPattern(source statefs.ArgPolicy) *waryPattern {
	p := &waryPattern{source: source}
	if source.Match == statefs.Regex {
		p.regex, _ = regexp.Compile(source.Pattern)
		return p
	}
	dir, _ := glob.Split(source.Pattern, pathMode())
	p.isPath = rooted(dir)
	for _, spelling := range append(spellings(source.Pattern), source.Resolved) {
		if spelling != "" || source.Pattern == "" {
			p.globs = append(p.globs, waryGlob(spelling))
		}
	}
	return p
}

func waryGlob(pattern string) *glob.Glob {
	mode := pathMode() | glob.FoldCase
	if !strings.Contains(pattern, "/") && (mode&glob.Backslash == 0 || !strings.Contains(pattern, `\`)) {
		mode |= glob.Flat
	}
	return glob.Compile(pattern, mode)
}

// spellings returns text as it is, percent-decoded, and each of those cleaned.
func spellings(text string) []string {
	all := slices.Compact([]string{text, glob.Unescape(text)})
	for _, spelling := range all {
		if pathMode()&glob.Backslash != 0 {
			spelling = strings.ReplaceAll(spelling, `\`, "/")
		}
		if cleaned := path.Clean(spelling); spelling != "" && !slices.Contains(all, cleaned) {
			all = append(all, cleaned)
		}
	}
	return all
}

func (r *waryRule) names(name string) bool { return r.name.catches(name, nil) }

func (r *waryRule) fires(args Arguments, resolve Resolver) bool {
	for _, p := range r.args {
		found := argument{skipNulls: true}
		if found.collect(args, p.source.Arg); found.fault != none {
			continue
		}
		if !slices.ContainsFunc(found.values, func(v value) bool { return p.catches(v.text, resolve) || v.number && p.catchesNumber(v.text) }) {
			return false
		}
	}
	return true
}

func (p *waryPattern) catches(text string, resolve Resolver) bool {
	switch {
	case p.isName:
		return p.globs[0].Match(text)
	case p.globs == nil:
		before, _, cut := strings.Cut(text, "\x00") // where a C string ends
		return p.regex == nil || p.regex.MatchString(text) || cut && p.regex.MatchString(before)
	case strings.IndexByte(text, 0) >= 0, glob.Climbs(text), p.isPath && !rooted(text):
		return true
	}
	globs, texts := p.globs, spellings(text)
	if end := strings.IndexAny(text, "?#"); end >= 0 && strings.Contains(text, "://") {
		texts = append(texts, spellings(text[:end])...) // a query does not change which page it is
	}
	if resolve != nil && rooted(text) {
		real, err := resolve(text)
		if err != nil {
			return true
		}
		texts = append(texts, real, path.Clean(real))
		if today := ResolvedPattern(p.source, resolve); today != "" {
			globs = append(slices.Clip(globs), waryGlob(today), waryGlob(path.Clean(today)))
		}
	}
	return slices.ContainsFunc(globs, func(g *glob.Glob) bool { return slices.ContainsFunc(texts, g.Match) })
}

// catchesNumber goes by value: as a server with 64-bit floats reads the number, and exactly.
func (p *waryPattern) catchesNumber(text string) bool {
	const maxDigits, maxExact = 400, 1 << 53
	n, err := strconv.ParseFloat(text, 64)
	if n == 0 {
		n = 0 // not -0
	}
	if err != nil || len(text) > maxDigits || p.catches(strconv.FormatFloat(n, 'f', -1, 64), nil) {
		return true
	}
	if math.Abs(n) < maxExact {
		want, err := strconv.ParseFloat(p.source.Pattern, 64)
		return err == nil && want == n
	}
	exact, _ := new(big.Rat).SetString(text)
	if exact.IsInt() && p.catches(exact.RatString(), nil) {
		return true
	}
	if want, _ := strconv.ParseFloat(p.source.Pattern, 64); want != n {
		return false
	}
	want, ok := new(big.Rat).SetString(p.source.Pattern)
	return ok && want.Cmp(exact) == 0
}
