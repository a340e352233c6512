package bridge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerholm/holm/mcpproxy/catalog"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
)

// cancelEvery is how often a legacy cancellation is repeated, since it can overtake its request.
const cancelEvery = 100 * time.Millisecond

// A request is one line from the agent.
type request struct {
	wire.Message // empty in a batch
	body         wire.Value
	revision     wire.Value   // nil unless it is modern
	awaited      []wire.Value // the ids that are owed an answer

	wanted  context.Context // ends when the agent cancels it
	abandon context.CancelCauseFunc
	done    chan struct{}
}

func newRequest(ctx context.Context, body wire.Value) *request {
	q := &request{body: body, done: make(chan struct{})}
	q.wanted, q.abandon = context.WithCancelCause(ctx)
	q.Message, _ = wire.Decode(body)
	if declared := q.Params.Get("_meta").Get(mcp.MetaKeyProtocolVersion); !slices.ContainsFunc(wire.Legacy, declared.Is) {
		q.revision = declared
	}
	for _, v := range append(slices.Collect(body.Elements()), body) {
		if m, _ := wire.Decode(v); m.ID != nil && m.Result == nil && m.Error == nil {
			q.awaited = append(q.awaited, m.ID)
		}
	}
	return q
}

// deliver sends a line and relays what comes back. It reports whether the agent was answered.
func (r *relay) deliver(q *request) (answered bool) {
	defer q.abandon(nil)
	if q.wanted.Err() != nil {
		return false
	}
	send := r.sendLegacy
	if q.revision != nil {
		send = r.sendModern
	}
	got, err := send(q, func(v wire.Value) {
		if q.wanted.Err() == nil {
			r.pass(v)
		}
	})
	if err == nil && got.answer == nil && q.IsRequest() {
		err = errors.New("the daemon gave no answer")
	}
	switch fault := got.answer.Get("error"); {
	case q.wanted.Err() != nil:
		return false
	case err != nil:
		fault = explain(err)
		r.failed.Store(true)
		r.logf("%s", fault.Get("message").Str())
		r.fail(q, fault)
	case fault != nil && got.answer.Get("id").Missing() && len(q.awaited) > 0: // refused before its id was read
		r.fail(q, fault)
	case got.answer != nil:
		r.write(got.answer)
	}
	if q.Method == "initialize" && got.session != "" {
		r.begin(q.body, got)
	}
	return true
}

// fail answers each request in a line with one error.
func (r *relay) fail(q *request, fault wire.Value) {
	var answers []wire.Value
	for _, id := range q.awaited {
		answers = append(answers, bytes.TrimSpace(wire.Message{ID: id, Error: fault}.Line()))
	}
	switch {
	case answers == nil:
	case q.body.Kind() == wire.KindArray:
		r.write(wire.Array(answers...))
	default:
		r.write(answers[0])
	}
}

// explain uses the daemon's own codes, and a message that stands alone.
func explain(err error) wire.Value {
	code, kind := int64(-31002), "SERVER_UNAVAILABLE"
	if errors.Is(err, errKeyRefused) {
		code, kind = -31001, "AUTHORIZATION_DENIED"
	}
	if _, unsent := errors.AsType[refusal](err); !unsent {
		err = fmt.Errorf("the connection to the daemon was lost (%w); the request may have run", err)
	}
	return wire.Errorf(code, wire.Object{wire.Field("error_type", wire.String(kind))}, "Steerholm could not relay the request: %v", err)
}

// cancel ends a request, of which the agent then hears nothing more. Closing
// its response is enough for a modern one.
func (r *relay) cancel(note *request) {
	defer note.abandon(nil)
	id := note.Params.Get("requestId").Canonical()
	r.mu.Lock()
	targets := slices.DeleteFunc(slices.Collect(maps.Keys(r.pending)), func(q *request) bool {
		return !slices.ContainsFunc(q.awaited, func(awaited wire.Value) bool { return bytes.Equal(awaited.Canonical(), id) })
	})
	r.mu.Unlock()
	for _, q := range targets {
		if q.IsRequest() { // the rest of a batch is still wanted
			q.abandon(nil)
		}
		if q.revision == nil {
			r.calls.Go(func() {
				for {
					r.post(r.ctx, r.session.Load().header(), note.body, ignore)
					select {
					case <-q.done:
						return
					case <-time.After(cancelEvery):
					}
				}
			})
		}
	}
}

func ignore(wire.Value) {}

// sendModern sends a call again only if the daemon has refused its headers,
// which it does before it forwards anything.
func (r *relay) sendModern(q *request, each func(wire.Value)) (reply, error) {
	name, isCall := q.Params.Get("name").Str(), q.Method == "tools/call"
	if isCall && r.findTool(name) == nil {
		r.learnTools(q)
	}
	got, err := r.post(q.wanted, r.mirror(q), q.body, each)
	if code, _ := got.answer.Get("error", "code").Int(); isCall && got.status == http.StatusBadRequest && code == mcp.CodeHeaderMismatch {
		r.learnTools(q)
		return r.post(q.wanted, r.mirror(q), q.body, each)
	}
	return got, err
}

// mirror returns the headers that repeat parts of a modern request.
func (r *relay) mirror(q *request) http.Header {
	header := http.Header{}
	set := func(name, text string) { header.Set(name, wire.EncodeHeader(text)) }
	set(wire.HeaderVersion, q.revision.Str())
	set(wire.HeaderMethod, q.Method)
	if key := wire.NameKey(q.Method); key != "" {
		set(wire.HeaderName, q.Params.Get(key).Str())
	}
	if tool := r.findTool(q.Params.Get("name").Str()); tool != nil && q.Method == "tools/call" {
		for _, h := range tool.Headers {
			if text, present := h.Value(q.Params.Get("arguments")); present {
				set(h.Name, text)
			}
		}
	}
	return header
}

// learnTools lists the tools on the agent's behalf, since it need not have done so itself.
func (r *relay) learnTools(q *request) {
	meta := wire.Object{wire.Field(mcp.MetaKeyProtocolVersion, q.revision), wire.Field(mcp.MetaKeyClientCapabilities, wire.Value("{}"))}
	list := &request{revision: q.revision, Message: wire.Message{ID: q.ID, Method: "tools/list", Params: wire.Object{wire.Field("_meta", meta.Value())}}}
	if got, _ := r.post(q.wanted, r.mirror(list), list.Line(), ignore); got.answer.Get("result") != nil {
		r.tools.Store(toolsIn(got.answer.Get("result")))
	}
}

func (r *relay) findTool(name string) *catalog.Item { return FindTool(r.tools.Load(), name) }

func toolsIn(result wire.Value) *catalog.Catalog {
	listed := &catalog.Catalog{}
	listed.Items[catalog.Tools] = catalog.NewItems(catalog.Tools, slices.Collect(result.Get("tools").Elements()))
	return listed
}

// FindTool finds a listed tool, also by its long name. It is nil if there is none.
func FindTool(listed *catalog.Catalog, name string) *catalog.Item {
	if tool := listed.Find(catalog.Tools, name); tool != nil {
		return tool
	}
	_, bare, _ := strings.Cut(name, "__")
	return listed.Find(catalog.Tools, bare)
}
