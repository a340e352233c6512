package upstream

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerholm/holm/mcpproxy/catalog"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/statefs"
)

const (
	// maxQueued bounds the bytes that wait for one call's agent. Beyond it,
	// everything but the response is dropped.
	maxQueued = 1 << 20
	// inputPatience is the least time that a person has to answer the server.
	inputPatience = 10 * time.Minute
	// Most calls have their answer within one tick, and never need a timer of their own.
	tick    = 50 * time.Millisecond
	forever = 100 * 365 * 24 * time.Hour
)

// MetaKeyLogLevel is how a modern request asks for logs, which are deprecated but in use.
const MetaKeyLogLevel = "io.modelcontextprotocol/logLevel"

// A Request is a request in a form that belongs to neither era.
type Request struct {
	AgentID string // empty for holm's own
	Method  string
	Params  wire.Object // without "_meta"
	Meta    wire.Object // without the protocol's own keys
	// Progress asks for progress notifications.
	Progress bool
	// Share is the agent's part of the budget. What waits for the agent is
	// charged to it, so that an agent that stalls cannot take all.
	Share *wire.Budget

	// What only a modern server is told.
	Capabilities wire.Object
	LogLevel     string
	Headers      []catalog.ParamHeader
}

// A Call is a request that is on its way. One goroutine reads it with Next, and closes it.
type Call struct {
	// Era is the era that the server answers in.
	Era statefs.Era

	conn    *conn
	id      int64
	alone   bool // no other call of an agent was in flight when it began
	request Request
	silence time.Duration
	wake    chan struct{}
	current wire.Buffer        // holds the message that Next last returned
	hangUp  context.CancelFunc // ends the HTTP exchange

	mu       sync.Mutex
	timed    bool // its clock runs, from the conn's next tick on
	heard    time.Time
	queue    []delivery
	queued   int
	asks     []wire.Value // ids of the server's requests that await an answer
	finished bool         // nothing more is taken from the server
	answered bool
	err      error
}

type delivery struct {
	message wire.Message
	buffer  wire.Buffer
}

func (c *conn) call(request Request, silence time.Duration) *Call {
	return c.callIn(c.era, request, silence)
}

// callIn gives the request an id, which is also its progress token, that no
// other call on this conn has had. So nothing that an agent chose reaches the
// server as a name for a call.
func (c *conn) callIn(era statefs.Era, request Request, silence time.Duration) *Call {
	call := &Call{Era: era, conn: c, request: request, silence: silence, wake: make(chan struct{}, 1)}
	c.mu.Lock()
	alive := c.pending != nil
	if alive {
		c.lastID++
		call.id = c.lastID
		if c.pending[call.id] = call; !c.ticking {
			c.ticking = true
			time.AfterFunc(tick, c.startClocks)
		}
		if c.serving(request.AgentID); request.AgentID != "" {
			c.agentCalls++
			call.alone = c.agentCalls == 1
		}
	}
	c.mu.Unlock()
	if alive {
		c.transport.request(call, call.message())
	} else {
		call.abort(c.failure())
	}
	return call
}

// startClocks has the calls that are still waiting mind the time.
func (c *conn) startClocks() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ticking = false
	for _, call := range c.pending {
		call.mu.Lock()
		if !call.timed {
			call.timed, call.heard = true, time.Now()
			signal(call.wake)
		}
		call.mu.Unlock()
	}
}

func (call *Call) message() wire.Message {
	r := call.request
	m, meta := wire.Message{ID: wire.Int(call.id), Method: r.Method, Params: r.Params}, r.Meta
	if r.Progress {
		meta = meta.With("progressToken", m.ID)
	}
	if call.Era == statefs.Modern {
		meta = slices.Concat(meta, call.conn.modernMeta, wire.Object{wire.Field(mcp.MetaKeyClientCapabilities, r.Capabilities.Value())})
		if r.LogLevel != "" {
			meta = meta.With(MetaKeyLogLevel, wire.String(r.LogLevel))
		}
	}
	if meta != nil {
		m.Params = m.Params.With("_meta", meta.Value())
	}
	return m
}

// deliver queues a message for the call, and reports whether it took it.
func (call *Call) deliver(m wire.Message, buffer *wire.Buffer) bool {
	call.mu.Lock()
	defer call.mu.Unlock()
	if call.finished {
		return false
	}
	m.Error = call.conn.maskTokens(m.Error)
	if m.Method != "" && m.Method != "notifications/message" { // a server may log on while a call hangs
		call.heard = time.Now()
	}
	switch {
	case call.request.Share != nil && !buffer.Assign(call.request.Share):
		if m.Method == "" {
			call.finished, call.answered, call.err = true, true, unreadable(wire.ErrNoRoom)
			signal(call.wake)
		}
		return false
	case m.Method == "":
		call.finished, call.answered = true, true
	case call.queued > maxQueued:
		return false
	case m.IsRequest():
		call.asks = append(call.asks, slices.Clone(m.ID))
	case m.Method == "notifications/cancelled":
		call.takeAsk(m.Params.Get("requestId"))
	}
	call.queue, call.queued = append(call.queue, delivery{m, *buffer}), call.queued+len(buffer.Bytes)
	signal(call.wake)
	return true
}

// abort makes the call fail, unless it has its answer.
func (call *Call) abort(err error) {
	call.mu.Lock()
	defer call.mu.Unlock()
	if !call.finished {
		call.finished, call.err = true, err
		signal(call.wake)
	}
}

func (call *Call) isFinished() bool {
	call.mu.Lock()
	defer call.mu.Unlock()
	return call.finished
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// Next returns the call's next message: notifications and requests, and last
// the response. If none has come by the given time, it returns nil.
func (call *Call) Next(ctx context.Context, by time.Time) (*wire.Message, error) {
	call.current.Release()
	for {
		// An agent's call that has been cancelled gets nothing more. holm's own
		// still reads an answer that came just before its process ended.
		ended := context.Cause(ctx)
		if ended != nil && call.request.AgentID != "" {
			return nil, ended
		}
		m, deadline, err := call.poll()
		if m != nil {
			return m, nil
		} else if err = cmp.Or(err, ended); err != nil {
			return nil, err
		}
		var timeout <-chan time.Time
		if !deadline.IsZero() {
			if time.Now().After(by) {
				return nil, nil
			}
			timeout = time.After(min(time.Until(deadline), time.Until(by)))
		}
		select {
		case <-call.wake:
		case <-timeout:
		case <-ctx.Done():
		}
	}
}

// poll returns a message, or a failure, or until when the server may be silent if the call's clock runs.
func (call *Call) poll() (m *wire.Message, deadline time.Time, err error) {
	call.mu.Lock()
	defer call.mu.Unlock()
	if len(call.queue) > 0 {
		next := &call.queue[0]
		call.queue, call.queued, call.current = call.queue[1:], call.queued-len(next.buffer.Bytes), next.buffer
		return &next.message, deadline, nil
	}
	if call.finished {
		return nil, deadline, cmp.Or(call.err, errStopped)
	} else if !call.timed {
		return nil, deadline, nil
	}
	limit := call.silence
	if len(call.asks) > 0 {
		limit = max(limit, inputPatience)
	}
	if deadline = call.heard.Add(limit); time.Now().After(deadline) {
		err = fmt.Errorf("it was silent for %v, so the request timed out", limit)
	}
	return nil, deadline, err
}

// Respond answers one of the server's requests, once. Any goroutine may call it.
func (call *Call) Respond(response wire.Message) {
	call.mu.Lock()
	awaited := call.takeAsk(response.ID)
	call.heard = time.Now()
	call.mu.Unlock()
	if awaited {
		signal(call.wake)
		call.conn.transport.tell(response)
	}
}

func (call *Call) isAsked(id wire.Value) bool {
	call.mu.Lock()
	defer call.mu.Unlock()
	return slices.ContainsFunc(call.asks, func(ask wire.Value) bool { return slices.Equal(ask, id) })
}

func (call *Call) takeAsk(id wire.Value) bool {
	before := len(call.asks)
	call.asks = slices.DeleteFunc(call.asks, func(ask wire.Value) bool { return slices.Equal(ask, id) })
	return len(call.asks) < before
}

// Close releases the call. If it has no answer yet, the server is told to stop work on it.
func (call *Call) Close() {
	c := call.conn
	c.mu.Lock()
	if c.pending[call.id] == call && call.request.AgentID != "" {
		c.agentCalls--
	}
	delete(c.pending, call.id)
	c.mu.Unlock()

	call.mu.Lock()
	queue, asks, answered := call.queue, call.asks, call.answered
	call.queue, call.asks, call.finished = nil, nil, true
	call.mu.Unlock()
	call.current.Release()
	for _, d := range queue {
		d.buffer.Release()
	}
	for _, id := range asks {
		c.transport.tell(wire.Message{ID: id, Error: wire.Errorf(jsonrpc.CodeInternalError, nil, "the call that this request belongs to has ended")})
	}
	// The protocol forbids cancelling a handshake.
	opening := call.request.Method == "initialize" || call.request.Method == "server/discover"
	if !answered && call.id != 0 && c.transport.withdraw(call) && !opening {
		c.transport.tell(wire.Message{Method: "notifications/cancelled", Params: wire.Object{wire.Field("requestId", wire.Int(call.id))}})
	}
}
