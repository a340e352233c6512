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
	// patience is the seconds left for what is awaited to come, or 0 if nothing is. One
	// sweep a second costs less than net/http's timers, which each request resets.
	patience atomic.Int64

	// The last session id that was valid on it, and for whom. HTTP/1 has one request at a time.
	session   session
	sessionOf *presence
}

func (c *connection) await(patience time.Duration) { c.patience.Store(int64(patience / time.Second)) }

func (c *connection) hangUp() {
	c.SetDeadline(time.Unix(1, 0))
	go c.Close() // which may block for TLS
}

// countDown takes a second from each connection, and closes those that are too slow, or idle for too long.
func (cs *connections) countDown() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.all {
		if left := c.patience.Load(); left > 0 && c.patience.CompareAndSwap(left, left-1) && left == 1 {
			c.hangUp()
		}
	}
}

// dismissStrangers keeps a connection that was never used from holding up a shutdown.
func (cs *connections) dismissStrangers() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.strangers {
		c.hangUp()
	}
}

type connectionKey struct{}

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

// claim counts a connection as an agent's, and reports whether the agent may have it.
func (cs *connections) claim(c *connection, p *presence) bool {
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
