// Package policy compiles an agent's rules and decides its calls. A call is
// denied unless a rule matches, and the order of rules never matters. Nothing
// here touches the disk except through a Resolver that is passed in.
package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/steerholm/holm/glob"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/statefs"
)

// A Resolver returns where an absolute path leads once links are followed.
type Resolver func(path string) (string, error)

// A Policy is one agent's compiled rules. The zero Policy allows nothing.
type Policy struct {
	rules map[scope][]*rule
	// Problems describes the rules that do not compile. They allow nothing.
	Problems []error
}

type scope struct {
	serverID string
	kind     statefs.Kind
}

type rule struct {
	source statefs.Rule
	name   *glob.Glob
	args   []*argPolicy
}

// Compile prepares a policy document for deciding.
func Compile(doc *statefs.Policy) *Policy {
	p := &Policy{rules: map[scope][]*rule{}}
	for _, serverID := range slices.Sorted(maps.Keys(doc.Permissions)) {
		for _, source := range doc.Permissions[serverID] {
			r, err := compileRule(source)
			if err != nil {
				p.Problems = append(p.Problems, fmt.Errorf("the rule for %q allows nothing: %w", source.Name, err))
				continue
			}
			in := scope{serverID, source.About()}
			p.rules[in] = append(p.rules[in], r)
		}
	}
	return p
}

// Check says why a rule does not compile.
func Check(source statefs.Rule) error {
	_, err := compileRule(source)
	return err
}

func compileRule(source statefs.Rule) (*rule, error) {
	mode := glob.Flat
	if source.About() == statefs.KindResource {
		mode = 0 // a URI has levels, and can be walked out of
	}
	r := &rule{source: source, name: glob.Compile(source.Name, mode)}
	for _, arg := range source.Policies {
		compiled, err := compileArg(arg)
		if err != nil {
			return nil, err
		}
		r.args = append(r.args, compiled)
	}
	return r, nil
}

// Patterns returns the name patterns of the rules of one kind on a server.
func (p *Policy) Patterns(serverID string, kind statefs.Kind) (patterns []string) {
	for _, r := range p.rules[scope{serverID, kind}] {
		patterns = append(patterns, r.source.Name)
	}
	return patterns
}

// Grants reports whether the policy has a rule of one of the kinds on a server.
func (p *Policy) Grants(serverID string, kinds ...statefs.Kind) bool {
	return slices.ContainsFunc(kinds, func(kind statefs.Kind) bool { return len(p.rules[scope{serverID, kind}]) > 0 })
}

// A Selection is the rules that concern one tool, prompt, resource or kind of input.
type Selection struct{ allows []*rule }

// Select returns the rules whose pattern matches the server's own name for something.
func (p *Policy) Select(serverID string, kind statefs.Kind, name string) (s Selection) {
	for _, r := range p.rules[scope{serverID, kind}] {
		if r.name.Match(name) {
			s.allows = append(s.allows, r)
		}
	}
	return s
}

// Visible reports whether the agent may know that the thing exists.
func (s Selection) Visible() bool { return len(s.allows) > 0 }

// A Verdict is the outcome of Decide. The zero Verdict denies.
type Verdict struct {
	Allowed bool
	// Reason says what was wrong and what would pass. It is shown to the agent.
	Reason string
}

// maxReasons keeps a denial short however many rules there are.
const maxReasons = 8

// Decide allows a call if its arguments pass every policy of some rule. resolve
// is nil for a server whose files are not this machine's.
func (s Selection) Decide(args wire.Object, resolve Resolver) Verdict {
	var failures []failure
	for _, r := range s.allows {
		failed := r.check(args, resolve)
		if failed.policy == nil {
			return Verdict{Allowed: true}
		}
		failures = append(failures, failed)
	}
	if failures == nil {
		return Verdict{Reason: "it is not granted"}
	}
	var reasons []string
	for _, failed := range failures {
		if reason := failed.String(); len(reasons) < maxReasons && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	return Verdict{Reason: strings.Join(reasons, "; or ")}
}

// A failure is the argument policy that kept a rule from matching.
type failure struct {
	policy *argPolicy
	fault  fault
}

func (r *rule) check(args wire.Object, resolve Resolver) failure {
	for _, p := range r.args {
		if f := p.check(args, resolve); f != none {
			return failure{p, f}
		}
	}
	return failure{}
}

func (f failure) String() string {
	p, language := f.policy.source, ""
	if p.Match == statefs.Regex {
		language = "the regular expression "
	}
	text := fmt.Sprintf("the argument %q must match %s%s", p.Arg, language, p.Pattern)
	if f.fault != mismatch {
		text += " (" + string(f.fault) + ")"
	}
	return text
}
