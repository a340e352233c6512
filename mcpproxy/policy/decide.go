package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/statefs"
)

// Arguments are a call's arguments, as they were written.
type Arguments = wire.Object

// ParseArguments reads a JSON object as strictly as the endpoint does.
func ParseArguments(text []byte) (Arguments, error) {
	v, err := wire.Parse(text)
	if err == nil && v.Kind() != wire.KindObject {
		err = errors.New("the arguments must be a JSON object")
	}
	return v.Object(), err
}

// A Verdict is the outcome of Decide. The zero Verdict denies.
type Verdict struct {
	Allowed bool
	// Reason says what was wrong and what would pass. It is shown to the agent.
	Reason string

	// What an allowed call is still held to.
	Ask    bool
	Limits []Limit
}

// A Limit is a rule's limit, and the name of the counter that goes with the rule.
type Limit struct {
	statefs.Limit
	Counter string
}

// maxReasons keeps a denial short however many rules there are.
const maxReasons = 8

// Decide judges a call. resolve is nil for a server whose files are not this machine's.
func (s Selection) Decide(args Arguments, resolve Resolver) Verdict {
	for _, r := range s.denies {
		if r.wary.fires(args, resolve) {
			return Verdict{Reason: r.denial()}
		}
	}
	var failures []failure
	var matched *rule
	for _, r := range s.allows {
		failed := r.check(args, resolve)
		if failed.fault == none {
			matched = r
			break
		}
		failures = append(failures, failed)
	}
	if matched == nil {
		return Verdict{Reason: describe(failures)}
	}
	verdict := Verdict{Allowed: true}
	for _, r := range s.holds {
		if r == matched || s.heldBy(r, args, resolve) {
			verdict.Ask = verdict.Ask || r.source.Ask
			if r.source.Limit != nil {
				verdict.Limits = append(verdict.Limits, Limit{*r.source.Limit, r.counter})
			}
		}
	}
	return verdict
}

// heldBy also reads the rule as a deny rule, or else a call could dodge it by
// spelling a value so that only a wider rule matches.
func (s Selection) heldBy(r *rule, args Arguments, resolve Resolver) bool {
	return r.wary.fires(args, resolve) || slices.Contains(s.allows, r) && r.check(args, resolve).fault == none
}

func (r *rule) denial() string {
	var parts []string
	for _, p := range r.source.Policies {
		parts = append(parts, fmt.Sprintf("the argument %q matches, or could be taken to match, %s", p.Arg, pattern(p)))
	}
	if parts == nil {
		return "a deny rule forbids it"
	}
	return "a deny rule forbids it when " + strings.Join(parts, " and ")
}

func pattern(p statefs.ArgPolicy) string {
	if p.Match == statefs.Regex {
		return "the regular expression " + p.Pattern
	}
	return p.Pattern
}

// A failure is why an allow rule does not match. It has no fault if the rule does.
type failure struct {
	policy statefs.ArgPolicy
	fault  fault
}

func (r *rule) check(args Arguments, resolve Resolver) failure {
	for _, p := range r.args {
		if f := p.check(args, resolve); f != none {
			return failure{p.source, f}
		}
	}
	for _, name := range r.source.Required {
		var found argument
		if found.collect(args, name); !found.present || found.fault == otherCase {
			return failure{statefs.ArgPolicy{Arg: name}, absent}
		}
	}
	return failure{}
}

func (f failure) String() string {
	text := fmt.Sprintf("the argument %q must match %s", f.policy.Arg, pattern(f.policy))
	switch f.fault {
	case absent:
		return fmt.Sprintf("the argument %q is required", f.policy.Arg)
	case mismatch:
		return text
	}
	return text + " (" + string(f.fault) + ")"
}

func describe(failures []failure) string {
	if failures == nil {
		return "it is not granted"
	}
	var reasons []string
	for _, failed := range failures {
		if reason := failed.String(); len(reasons) < maxReasons && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	return strings.Join(reasons, "; or ")
}
