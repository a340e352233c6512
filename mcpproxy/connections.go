package mcpproxy

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxStrangers bounds the connections that have not yet shown a key. The
	// oldest gives way to a new one, once it has had strangerGrace to show one.
	maxStrangers  = 512
	strangerGrace = 250 * time.Millisecond
	// maxConnections bounds those of one agent.
	maxConnections = 1024
	// maxHeaderSize is small because a header of many short fields takes fifteen
	// times its size in memory, and each stranger can leave one unfinished.
	maxHeaderSize = 16 << 10

	// How long a connection has for its first header, for a body, and for its next header.
	firstHeaderPatience = 10 * time.Second
	bodyPatience        = time.Minute
	idlePatience        = 2 * time.Minute
)

// connections bounds what idle, slow and keyless clients can hold.
type connections struct {
	open sync.WaitGroup

	mu        sync.Mutex
	all       map[net.Conn]*connection
	strangers []*connection // oldest first
}

type connection struct {
	net.Conn
	since time.Time
	owner atomic.Pointer[presence] // of the first key that it showed
	// due is the Unix second by which what is awaited must have come, or 0. One
	// sweep a second costs less than net/http's timers, which each request resets.
	due atomic.Int64

	// The last session id that was valid on it, and for whom. HTTP/1 has one request at a time.
	session   session
	sessionOf *presence
}

func (c *connection) await(patience time.Duration) { c.due.Store(time.Now().Add(patience).Unix()) }

func (c *connection) hangUp() {
	c.SetDeadline(time.Unix(1, 0))
	go c.Close() // which may block for TLS
}

// closeOverdue closes the connections that are too slow, or idle for too long.
func (cs *connections) closeOverdue(now time.Time) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.all {
		if due := c.due.Load(); due != 0 && now.Unix() > due {
			c.hangUp()
		}
	}
}

type connectionKey struct{}

func connectionOf(r *http.Request) *connection {
	return r.Context().Value(connectionKey{}).(*connection)
}

// accept is the server's ConnContext. It runs in the loop that accepts, so while it waits, nothing more comes in.
func (cs *connections) accept(ctx context.Context, conn net.Conn) context.Context {
	cs.open.Add(1)
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for len(cs.strangers) >= maxStrangers {
		if oldest := cs.strangers[0]; time.Since(oldest.since) > strangerGrace {
			oldest.hangUp()
			cs.forgetStranger(oldest)
		} else {
			cs.mu.Unlock()
			time.Sleep(strangerGrace / 25)
			cs.mu.Lock()
		}
	}
	c := &connection{Conn: conn, since: time.Now()}
	c.await(firstHeaderPatience)
	cs.all[conn], cs.strangers = c, append(cs.strangers, c)
	return context.WithValue(ctx, connectionKey{}, c)
}

func (cs *connections) forgetStranger(c *connection) {
	if i := slices.Index(cs.strangers, c); i >= 0 {
		cs.strangers = slices.Delete(cs.strangers, i, i+1)
	}
}

// claim counts a request's connection as an agent's, and reports whether the agent may have it.
func (cs *connections) claim(r *http.Request, p *presence) bool {
	c := connectionOf(r)
	if c.owner.Load() != nil {
		return true
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if p.connections == maxConnections {
		return false
	}
	p.connections++
	c.owner.Store(p)
	cs.forgetStranger(c)
	return true
}

// changed is the server's ConnState.
func (cs *connections) changed(conn net.Conn, state http.ConnState) {
	if state != http.StateClosed {
		return
	}
	defer cs.open.Done()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.all[conn]
	delete(cs.all, conn)
	if p := c.owner.Load(); p != nil {
		p.connections--
	} else {
		cs.forgetStranger(c)
	}
}
