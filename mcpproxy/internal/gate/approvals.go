package gate

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/steerholm/holm/mcpproxy/control"
)

const (
	// patience is how long a call waits for the owner. Clients give up at a minute.
	patience = 50 * time.Second
	// lifetime is how long a request outlasts its last call, for that to be repeated.
	lifetime = 10 * time.Minute

	// Limits on one agent's requests.
	maxRequests  = 32
	maxArguments = 4 << 20 // bytes, of all of them together
)

// Why a call is not approved.
var (
	errRejected = errors.New("the owner rejected it")
	errPending  = fmt.Errorf("it awaits approval by the owner; repeat the identical call within %.0f minutes to get the answer", lifetime.Minutes())
	errTooMany  = fmt.Errorf("it needs the owner's approval, and too many requests are pending: an agent may have %d, with %d MiB of arguments",
		maxRequests, maxArguments>>20)
)

// Approvals is one agent's requests for approval.
type Approvals struct {
	mu       sync.Mutex
	requests []*request
}

type request struct {
	control.Approval
	call     string // what exactly is asked; calls that agree in it share the request
	waiters  int
	promised bool // the agent was told that it may come back for the answer
	approved bool
	decided  chan struct{}
}

// Wait returns a nil error once the owner has approved this very call, and
// uses that approval up. The id is that of the request, if there was one.
// announce is called for a request that is new.
func (a *Approvals) Wait(ctx context.Context, call string, shown control.Approval, announce func(id string)) (id string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errPending)
	defer cancel()
	for {
		r, fresh, err := a.join(call, shown)
		if err != nil {
			return "", err
		}
		if fresh {
			announce(r.ID)
		}
		select {
		case <-r.decided:
		case <-ctx.Done():
		}
		if again, err := a.leave(r, context.Cause(ctx)); !again {
			return r.ID, err
		}
	}
}

func (a *Approvals) join(call string, shown control.Approval) (r *request, fresh bool, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expire()
	size := len(shown.Arguments)
	for _, other := range a.requests {
		if size += len(other.Arguments); other.call == call {
			r = other
		}
	}
	if fresh = r == nil; fresh {
		if len(a.requests) == maxRequests || size > maxArguments {
			return nil, false, errTooMany
		}
		var random [4]byte
		rand.Read(random[:])
		r = &request{Approval: shown, call: call, decided: make(chan struct{})}
		r.ID, r.Asked = "apr_"+hex.EncodeToString(random[:]), time.Now()
		a.requests = append(a.requests, r)
	}
	r.waiters++
	r.Expires = time.Now().Add(patience + lifetime)
	return r, fresh, nil
}

// leave ends a wait. again says that an identical call has used the approval, so this one needs its own.
func (a *Approvals) leave(r *request, interrupted error) (again bool, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r.waiters--
	switch {
	case interrupted == errPending:
		r.promised = true
		return false, interrupted
	case interrupted != nil:
		if r.waiters == 0 && !r.promised {
			a.remove(r)
		}
		return false, interrupted
	case !r.approved:
		return false, errRejected
	}
	return !a.remove(r), nil
}

func (a *Approvals) remove(r *request) (wasThere bool) {
	before := len(a.requests)
	a.requests = slices.DeleteFunc(a.requests, func(other *request) bool { return other == r })
	return len(a.requests) < before
}

// expire goes by the wall clock, which also runs while the machine sleeps.
func (a *Approvals) expire() {
	now := time.Now().Round(0)
	a.requests = slices.DeleteFunc(a.requests, func(r *request) bool { return now.After(r.Expires) })
}

// Pending returns the requests that await an answer, oldest first.
func (a *Approvals) Pending() (pending []control.Approval) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expire()
	for _, r := range a.requests {
		if !r.approved {
			pending = append(pending, r.Approval)
		}
	}
	return pending
}

// Decide answers a request, and reports whether one with that id was pending. A rejection ends it.
func (a *Approvals) Decide(id string, approve bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expire()
	i := slices.IndexFunc(a.requests, func(r *request) bool { return r.ID == id && !r.approved })
	if i < 0 {
		return false
	}
	r := a.requests[i]
	if r.approved = approve; !approve {
		a.remove(r)
	}
	close(r.decided)
	return true
}
