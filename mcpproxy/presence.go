package mcpproxy

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/steerholm/holm/mcpproxy/audit"
	"github.com/steerholm/holm/mcpproxy/internal/gate"
	"github.com/steerholm/holm/mcpproxy/internal/upstream"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/statefs"
)

// Limits for one agent.
const (
	maxAsks = 256
	// maxDeleted is how many deleted sessions are known as such. An older id works
	// again, which gains nothing: it needs the key, and that can open a new session.
	maxDeleted = 256
)

// A presence is what one agent has going on under one key. Whatever an agent
// names, such as a request to cancel, is looked up only here, and within its session.
type presence struct {
	share       *wire.Budget
	approvals   gate.Approvals
	seen        atomic.Int64 // Unix seconds
	connections int          // guarded by the daemon's connections.mu

	mu        sync.Mutex
	ended     error // why nothing more may start
	calls     map[*call]bool
	asks      map[string]ask       // by the id that the agent was given
	listeners map[string]*listener // by session id, or by a name of their own
	deleted   []string             // session ids, the oldest first
}

// An ask is a server's request that awaits the agent's response.
type ask struct {
	call     *call
	serverID wire.Value
}

func newPresence(budget *wire.Budget) *presence {
	return &presence{
		share: budget.Half(),
		calls: map[*call]bool{}, asks: map[string]ask{}, listeners: map[string]*listener{},
	}
}

// isAbout reports whether the agent has had a request, or an open stream, of late.
func (p *presence) isAbout(now time.Time) bool {
	since := time.Duration(now.Unix()-p.seen.Load()) * time.Second
	return 0 <= since && since <= 2*heartbeatEvery
}

// enter counts a call as in flight, and gives it its context. Hanging up
// cancels a modern request, but not a legacy one.
func (p *presence) enter(c *call) *outcome {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.ended != nil:
		refusal := interrupted(p.ended)
		refusal.decision, refusal.ended = audit.Denied, ""
		return refusal
	case len(p.calls) >= wire.MaxCalls:
		return invalid(http.StatusOK, jsonrpc.CodeInvalidRequest, "this agent has reached its limit of %d calls in flight; wait for one to end", wire.MaxCalls)
	case c.era == statefs.Modern:
		c.ctx, c.cancel = context.WithCancelCause(c.http.Context())
		c.logLevel = c.meta.Get(upstream.MetaKeyLogLevel).Str()
	default:
		c.ctx, c.cancel = context.WithCancelCause(context.Background())
		c.logLevel = defaultLogLevel
		if l := p.listeners[c.session.id]; l != nil {
			c.logLevel = l.logLevel
		}
	}
	p.calls[c] = true
	return nil
}

func (p *presence) leave(c *call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.calls, c)
	if len(p.asks) > 0 {
		maps.DeleteFunc(p.asks, func(_ string, a ask) bool { return a.call == c })
	}
}

// cancel interrupts the session's calls that have this id. There may be none:
// some clients cancel every call after it has ended.
func (p *presence) cancel(sessionID string, id wire.Value) {
	id = id.Canonical()
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.calls {
		if c.era == statefs.Legacy && c.session.id == sessionID && bytes.Equal(c.ID.Canonical(), id) {
			c.cancel(errCancelled)
		}
	}
}

// endSession ends a session, with its calls, streams and subscriptions.
func (p *presence) endSession(sessionID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deleted = append(p.deleted[max(0, len(p.deleted)+1-maxDeleted):], sessionID)
	for c := range p.calls {
		if c.session.id == sessionID {
			c.cancel(errCancelled)
		}
	}
	p.drop(sessionID)
}

func (p *presence) wasDeleted(sessionID string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.deleted, sessionID)
}

// end ends everything, for good.
func (p *presence) end(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = cause
	for c := range p.calls {
		c.cancel(cause)
	}
	for name := range p.listeners {
		p.drop(name)
	}
}

// expect notes that the agent is being asked, unless it is asked too much already.
func (p *presence) expect(id string, c *call, serverID wire.Value) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.asks) >= maxAsks {
		return false
	}
	p.asks[id] = ask{c, serverID}
	return true
}

// forget gives up on an ask, and returns the id by which the agent knows it.
func (p *presence) forget(c *call, serverID wire.Value) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, a := range p.asks {
		if a.call == c && bytes.Equal(a.serverID, serverID) {
			delete(p.asks, id)
			return id
		}
	}
	return ""
}

// respond hands the agent's response to the server that asked.
func (p *presence) respond(sessionID string, response wire.Message) {
	id := response.ID.Str()
	p.mu.Lock()
	a, asked := p.asks[id]
	if asked = asked && a.call.session.id == sessionID; asked {
		delete(p.asks, id)
	}
	p.mu.Unlock()
	if asked {
		a.call.upstream.Respond(wire.Message{ID: a.serverID, Result: response.Result, Error: response.Error})
	}
}
