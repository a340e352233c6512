package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/steerholm/holm/glob"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/statefs"
)

// A fault is why an argument does not pass, in words that follow a denial.
type fault string

const (
	none         fault = ""
	mismatch     fault = "it does not"
	absent       fault = "it is required"
	climbs       fault = `it has a ".." segment`
	leavesByLink fault = "it leads elsewhere through a link"
	unresolved   fault = "its links could not be checked"
	otherCase    fault = "its name is spelled in another letter case"
	wrongShape   fault = "it must be text, a number, a boolean or an array of those, in the place that its name gives"
	badUnicode   fault = "it is not valid Unicode"
	tooLong      fault = "it is longer than 1 MiB"
)

// An argPolicy is a compiled statefs.ArgPolicy. It has a regex or a glob.
type argPolicy struct {
	source   statefs.ArgPolicy
	regex    *regexp.Regexp
	glob     *glob.Glob
	resolved *glob.Glob // nil unless the pattern was behind a link when it was granted
	isPath   bool       // the glob is an absolute path
}

// pathMode is how this system spells paths.
func pathMode() glob.Mode {
	if runtime.GOOS == "windows" {
		return glob.Backslash | glob.FoldCase
	}
	return 0
}

func compileArg(source statefs.ArgPolicy) (*argPolicy, error) {
	p := &argPolicy{source: source}
	if source.Match == statefs.Regex {
		var err error
		if p.regex, err = regexp.Compile(source.Pattern); err != nil {
			return nil, fmt.Errorf("the pattern for %q is not a regular expression in Go's syntax: %w", source.Arg, err)
		}
		return p, nil
	}
	dir, _ := glob.Split(source.Pattern, pathMode())
	p.glob, p.isPath = glob.Compile(source.Pattern, pathMode()), rooted(dir)
	if source.Resolved != "" {
		p.resolved = glob.Compile(source.Resolved, pathMode())
	}
	return p, nil
}

func rooted(path string) bool {
	return filepath.IsAbs(path) || path != "" && os.IsPathSeparator(path[0])
}

// ResolvedPattern returns what a grant stores as a policy's resolved pattern:
// its glob with the links in the fixed part followed, or "" if there are none.
// It is fixed then, so that a link planted later is not followed.
func ResolvedPattern(p statefs.ArgPolicy, resolve Resolver) string {
	dir, rest := glob.Split(p.Pattern, pathMode())
	if p.Match == statefs.Regex || !rooted(dir) {
		return ""
	}
	real, err := resolve(dir)
	if err != nil || real == dir {
		return ""
	}
	return glob.Quote(real) + rest
}

// check returns none if every value of the argument passes, also if it has none.
func (p *argPolicy) check(args wire.Object, resolve Resolver) fault {
	var found argument
	if found.collect(args, p.source.Arg); found.fault != none {
		return found.fault
	}
	for _, v := range found.values {
		if f := p.match(v.text, resolve); f != none {
			return f
		}
	}
	return none
}

func (p *argPolicy) match(text string, resolve Resolver) fault {
	switch {
	case p.regex != nil:
		// A server that keeps text as C strings reads only what is before a NUL.
		if before, _, cut := strings.Cut(text, "\x00"); p.matchesStart(text) && (!cut || p.matchesStart(before)) {
			return none
		}
		return mismatch
	case !p.glob.Match(text):
		if glob.Climbs(text) {
			return climbs
		}
		return mismatch
	case !p.isPath || resolve == nil:
		return none
	}
	real, err := resolve(text)
	switch {
	case err != nil:
		return unresolved
	case real == text || p.glob.Match(real) || p.resolved != nil && p.resolved.Match(real):
		return none
	}
	return leavesByLink
}

// matchesStart relies on the leftmost match being at the start if any is. Wrapping
// the pattern in an anchor instead would let it quote or close the wrapper.
func (p *argPolicy) matchesStart(text string) bool {
	at := p.regex.FindStringIndex(text)
	return at != nil && at[0] == 0
}
