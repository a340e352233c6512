package mcpproxy

import (
	"fmt"
	"os"
	"slices"

	"github.com/steerholm/holm/mcpproxy/policy"
	"github.com/steerholm/holm/statefs"
	"github.com/steerholm/holm/svc/proc"
	"github.com/steerholm/holm/svc/realpath"
)

const guardReason = "is, or could be, a path into Steerholm's own state directory, which no grant opens"

// Resolver follows links for a server that shares this machine's files. For any other it is nil.
func Resolver(s statefs.Server) policy.Resolver {
	if s.Type == statefs.Stdio {
		return realpath.Resolve
	}
	return nil
}

// A Judge decides the calls to one server, for the daemon and for holm explain alike.
type Judge struct {
	resolve policy.Resolver
	guard   *policy.Guard // nil for a remote server
}

// NewJudge returns the judge for a server.
func NewJudge(dir *statefs.Dir, s statefs.Server) Judge {
	j := Judge{resolve: Resolver(s)}
	if s.Type == statefs.Stdio {
		home, _ := os.UserHomeDir()
		j.guard = &policy.Guard{
			StateDirs: []string{dir.Path("."), realpath.Guess("", dir.Path("."))},
			Home:      home, WorkDir: realpath.Guess("", proc.Spec{Dir: s.Cwd}.WorkDir()), Follow: realpath.Guess,
		}
	}
	return j
}

// Decide judges a call by the rules that concern it, and then by the guard.
func (j Judge) Decide(rules policy.Selection, args policy.Arguments) policy.Verdict {
	verdict := rules.Decide(args, j.resolve)
	if verdict.Allowed && j.guard != nil {
		if name, found := j.guard.Check(args); found {
			return policy.Verdict{Reason: fmt.Sprintf("the argument %.100q %s", name, guardReason)}
		}
	}
	return verdict
}

// decideURI is Decide for a resource, whose name may be a path too.
func (j Judge) decideURI(rules policy.Selection, uri string) policy.Verdict {
	verdict := rules.Decide(nil, nil)
	if verdict.Allowed && j.guard != nil && j.guard.Covers(uri) {
		return policy.Verdict{Reason: "the URI " + guardReason}
	}
	return verdict
}

// mayRead says whether the agent may hear of a URI, in a completion or an update.
func (a *agent) mayRead(serverID, uri string) bool {
	i := slices.IndexFunc(a.servers, func(s *server) bool { return s.ID == serverID })
	return i >= 0 && a.servers[i].judge.decideURI(a.policy.Select(serverID, statefs.KindResource, uri), uri).Allowed
}

func (a *agent) mayBeAsked(serverID, input string) bool {
	return a.policy.Select(serverID, statefs.KindInput, input).Decide(nil, nil).Allowed
}
