package upstream

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerholm/holm/mcpproxy/catalog"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/mcpproxy/oauth"
	"github.com/steerholm/holm/statefs"
)

// maxMessageSize bounds one message from a server.
const maxMessageSize = 64 << 20

// A transport carries messages to a server, and hands what comes back to conn.receive.
type transport interface {
	// request sends a call's message, without waiting.
	request(call *Call, m wire.Message)
	// withdraw gives up on a call, and reports whether the server must be told.
	withdraw(call *Call) (tell bool)
	// tell sends a notification or a response, without waiting.
	tell(m wire.Message)
	// close returns when nothing of the transport is left. The conn has failed by then.
	close()
}

// A conn is one process, or one run of sessions with a remote server.
type conn struct {
	server     *Server
	settings   Settings        // as they were at the start
	ctx        context.Context // ends when the conn fails, with the reason as its cause
	fail       context.CancelCauseFunc
	transport  transport
	share      *wire.Budget // for the messages that are being read
	modernMeta wire.Object  // what every modern request says of holm
	stderr     tail
	tasks      sync.WaitGroup

	tokens     *oauth.Keeper // nil where a login does not apply
	needsLogin atomic.Pointer[LoginError]

	era    statefs.Era // fixed by the handshake
	agreed atomic.Pointer[agreement]
	lists  [len(catalog.Lists)]follower

	mu         sync.Mutex
	lastID     int64
	pending    map[int64]*Call // nil once the conn has failed
	agentCalls int             // how many of those are not holm's own
	ticking    bool            // startClocks is due
	// servedOnly is the one agent that has ever called, or manyAgents.
	servedOnly string
}

const manyAgents = "*"

func (s *Server) newConn(attempt context.Context, settings Settings) *conn {
	c := &conn{server: s, settings: settings, share: s.host.Budget.Half(), pending: map[int64]*Call{}}
	c.modernMeta = wire.Object{
		wire.Field(mcp.MetaKeyProtocolVersion, wire.String(wire.Modern)), wire.Field(mcp.MetaKeyClientInfo, wire.Identity(s.host.Version)),
	}
	c.ctx, c.fail = context.WithCancelCause(attempt)
	for list := range c.lists {
		c.lists[list].wake = make(chan struct{}, 1)
	}
	context.AfterFunc(c.ctx, func() {
		c.mu.Lock()
		pending := c.pending
		c.pending = nil
		c.mu.Unlock()
		for _, call := range pending {
			call.abort(c.failure())
		}
	})
	return c
}

var errStopped = errors.New("it was stopped")

func (c *conn) failure() error {
	if err := context.Cause(c.ctx); err != context.Canceled {
		return err
	}
	return errStopped
}

// background runs a task that ends when the conn fails.
func (c *conn) background(task func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() == nil {
		c.tasks.Go(func() { c.contain(task) })
	}
}

// contain turns a panic over something that a server sent into the end of that server's conn alone.
func (c *conn) contain(task func()) {
	defer func() {
		if recover() != nil {
			c.server.host.Logf("server %s: internal error: %s", c.settings.Name, debug.Stack())
			c.fail(errors.New("holm had an internal error on its connection"))
		}
	}()
	task()
}

func (c *conn) close() {
	c.mu.Lock()
	c.fail(errStopped)
	c.mu.Unlock()
	if c.transport != nil {
		c.transport.close()
	}
	c.tasks.Wait()
}

func (c *conn) newBuffer() wire.Buffer {
	return wire.Buffer{Limit: maxMessageSize, Budget: c.share}
}

// receive takes a message from the server, and the buffer that holds it. stream
// is the call on whose HTTP response it came, if any.
func (c *conn) receive(buffer wire.Buffer, stream *Call) error {
	v, err := wire.ParseRelayed(buffer.Bytes)
	var m wire.Message
	if err == nil {
		m, err = wire.Decode(v)
	}
	if err != nil {
		buffer.Release()
		return err
	}
	if call := c.route(m, stream); call == nil || !call.deliver(m, &buffer) {
		c.handleUnclaimed(m, call != nil)
		buffer.Release()
	}
	return nil
}

// route returns the call that a message belongs to, or nil.
func (c *conn) route(m wire.Message, stream *Call) *Call {
	switch m.Method {
	case "":
		if m.ID == nil {
			return stream // an error about a request that the server could not read
		}
		return c.find(m.ID)
	case "notifications/progress":
		return c.find(m.Params.Get("progressToken"))
	case "notifications/subscriptions/acknowledged":
		return c.find(m.Params.Get("_meta").Get(mcp.MetaKeySubscriptionID))
	case "notifications/cancelled":
		return c.cancelled(m.Params.Get("requestId"))
	case "notifications/message", "sampling/createMessage", "elicitation/create":
		if stream == nil {
			stream = c.latestCallOf(c.soleAgent())
		}
		if stream != nil && stream.request.AgentID != "" {
			return stream
		}
	}
	return nil
}

func (c *conn) find(id wire.Value) *Call {
	n, _ := id.Int()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pending[n]
}

// cancelled returns the call that a server's cancellation concerns. A legacy server
// withdraws a request of its own; a modern one ends a subscription of holm's.
func (c *conn) cancelled(id wire.Value) *Call {
	if call := c.find(id); call != nil && call.request.Method == "subscriptions/listen" {
		call.abort(errors.New("it ended the subscription"))
		return call
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range c.pending {
		if call.isAsked(id) {
			return call
		}
	}
	return nil
}

// soleAgent returns the agent to which a message must belong although nothing
// ties it to a call: the only one that holds a grant, if no other has ever
// called. That just one call is in flight would prove nothing, since the
// message may be a late one from a call that has ended.
func (c *conn) soleAgent() string {
	holders := c.server.state.Load().Holders
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(holders) != 1 || c.servedOnly != "" && c.servedOnly != holders[0] {
		return ""
	}
	return holders[0]
}

// serving notes that the server works for an agent. The caller holds c.mu.
func (c *conn) serving(agentID string) {
	if c.servedOnly == "" {
		c.servedOnly = agentID
	} else if agentID != "" && agentID != c.servedOnly {
		c.servedOnly = manyAgents
	}
}

func (c *conn) latestCallOf(agentID string) (latest *Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range c.pending {
		if call.request.AgentID == agentID && (latest == nil || call.id > latest.id) {
			latest = call
		}
	}
	return latest
}

// handleUnclaimed deals with a message that no call has taken. dropped says
// that it had a call, which has ended or is too far behind.
func (c *conn) handleUnclaimed(m wire.Message, dropped bool) {
	switch {
	case m.IsRequest():
		c.transport.tell(answerUnclaimed(m))
	case dropped:
	case m.Method == "notifications/resources/updated":
		c.server.host.Updated(c.settings.ID, m.Params)
	case m.Method == "notifications/message":
		if agentID := c.soleAgent(); agentID != "" {
			c.server.host.Logged(c.settings.ID, agentID, m.Params)
		}
	default:
		for list, spelling := range catalog.Lists {
			if m.Method == spelling.Changed() {
				c.lists[list].markStale()
			}
		}
	}
}

func answerUnclaimed(request wire.Message) wire.Message {
	answer := wire.Message{ID: request.ID}
	switch request.Method {
	case "ping":
		answer.Result = wire.Value(`{}`)
	case "sampling/createMessage", "elicitation/create":
		answer.Error = wire.Errorf(jsonrpc.CodeInvalidRequest, nil,
			"Steerholm cannot tell which agent's call this request belongs to, so it asked none")
	default:
		answer.Error = wire.Errorf(jsonrpc.CodeMethodNotFound, nil, "Steerholm does not relay %.64q", request.Method)
	}
	return answer
}

// unreadable says why a message from the server cannot be relayed.
func unreadable(err error) error {
	if errors.Is(err, wire.ErrTooLarge) {
		return fmt.Errorf("its answer is larger than the limit of %d MiB", maxMessageSize>>20)
	}
	return fmt.Errorf("its answer could not be read: %w", err)
}
