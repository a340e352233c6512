package mcpproxy

import (
	"crypto/rand"
	"net/http"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerholm/holm/mcpproxy/catalog"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/statefs"
)

// A stream is a response that stays open for the messages that belong to no
// call: a legacy GET, or a modern subscriptions/listen.
type stream struct {
	*exchange
	listener *listener
	lists    [len(catalog.Lists)]bool // whose changes the agent wants
	id       wire.Value               // of the subscriptions/listen
}

// get serves a legacy session's stream.
func (x *exchange) get() {
	revision := x.http.Header.Get(wire.HeaderVersion)
	switch {
	case revision == wire.Modern || !x.out.canStream:
		x.out.w.Header().Set("Allow", "POST")
		turnAway(x.out.w, http.StatusMethodNotAllowed, "GET is for a text/event-stream, in the revisions before "+wire.Modern+".")
		return
	case revision != "" && !slices.Contains(wire.Legacy, revision):
		x.out.send(nil, unsupportedRevision(revision))
		return
	case !x.joinSession():
		return
	case x.session.id == "":
		x.session.seen = x.agent.view().versions()
	}
	l, detach, err := x.agent.presence.attach(x.session.id, x.session.seen, true)
	if err != nil {
		x.out.send(nil, invalid(http.StatusTooManyRequests, jsonrpc.CodeInvalidRequest, "%v", err))
		return
	}
	defer detach()
	x.out.keepAlive()
	s := stream{exchange: x, listener: l}
	for list := range s.lists {
		s.lists[list] = true
	}
	s.run()
}

// listen serves a subscriptions/listen. Its acknowledgement names what is
// granted of what was asked for; each resource is decided and recorded as a call.
func (r *request) listen() {
	filter, p, name := r.Params.Get("notifications"), r.agent.presence, rand.Text()
	uris := slices.Collect(filter.Get("resourceSubscriptions").Elements())
	if !r.out.canStream || filter.Kind() != wire.KindObject || len(uris) > maxWatches {
		r.out.send(r.ID, invalid(http.StatusBadRequest, jsonrpc.CodeInvalidParams,
			`subscriptions/listen needs a text/event-stream, and "notifications" with at most %d resources`, maxWatches))
		return
	}
	l, detach, err := p.attach(name, r.agent.view().versions(), false)
	if err != nil {
		r.out.send(r.ID, invalid(http.StatusTooManyRequests, jsonrpc.CodeInvalidRequest, "%v", err))
		return
	}
	defer p.endListener(name)
	defer detach()

	s := stream{exchange: r.exchange, listener: l, id: r.ID}
	var honoured wire.Object
	for list, spelling := range catalog.Lists {
		if key := spelling.Capability + "ListChanged"; filter.Get(key).True() {
			s.lists[list], honoured = true, honoured.With(key, filter.Get(key))
		}
	}
	if uris = slices.DeleteFunc(uris, func(uri wire.Value) bool { return !r.subscribeTo(uri, name) }); len(uris) > 0 {
		honoured = honoured.With("resourceSubscriptions", wire.Array(uris...))
	}
	s.notify("notifications/subscriptions/acknowledged", wire.Object{wire.Field("notifications", honoured.Value())})
	r.pace.leave() // an open stream is no work
	defer r.pace.enter()
	s.run()
	r.out.send(r.ID, success(s.tag(wire.Object{wire.Field("resultType", complete)})))
}

func (r request) subscribeTo(uri wire.Value, listenerName string) (subscribed bool) {
	r.Params = wire.Object{wire.Field("uri", uri)}
	c := &call{request: &r, kind: kindSubscription, listenerName: listenerName}
	c.run(func(o *outcome) { subscribed = o.result != nil })
	return subscribed
}

// run returns when the agent hangs up or stalls, its key or session ends, or
// the daemon closes. The response then ends cleanly, and clients come back.
func (s *stream) run() {
	ticker := time.NewTicker(heartbeatEvery)
	defer ticker.Stop()
	for changed := *s.changed.Load(); !s.out.broken && s.refresh(); changed = *s.changed.Load() {
		s.announceLists()
		select {
		case <-changed:
		case n := <-s.listener.notices:
			if s.refresh() && s.mayHear(n) {
				s.notify(n.method, n.params)
			}
		case <-ticker.C:
			s.out.keepAlive()
		case <-s.listener.dropped:
			return
		case <-s.http.Context().Done():
			return
		case <-s.closing.Done():
			return
		}
	}
}

func (s *stream) mayHear(n notice) bool {
	if n.method == "notifications/message" {
		return s.agent.policy.Grants(n.serverID, statefs.Kinds...)
	}
	return s.agent.mayRead(n.serverID, n.params.Get("uri").Str())
}

// announceLists tells of the lists that have changed for this agent, on one stream of its session.
func (s *stream) announceLists() {
	now, p := s.agent.view().versions(), s.agent.presence
	p.mu.Lock()
	told := s.listener.told
	s.listener.told = now
	p.mu.Unlock()
	var methods []string
	for list, wanted := range s.lists {
		if wanted && now[list] != told[list] {
			methods = append(methods, catalog.Lists[list].Changed())
		}
	}
	for _, method := range slices.Compact(methods) {
		s.notify(method, nil)
	}
}

func (s *stream) notify(method string, params wire.Object) {
	s.out.notify(wire.Message{Method: method, Params: s.tag(params)})
}

// tag puts the agent's subscription id in place of holm's own with the server.
func (s *stream) tag(params wire.Object) wire.Object {
	meta := params.Get("_meta").Object().Without(mcp.MetaKeySubscriptionID)
	if s.id != nil {
		meta = meta.With(mcp.MetaKeySubscriptionID, s.id)
	}
	if len(meta) == 0 {
		return params.Without("_meta")
	}
	return params.With("_meta", meta.Value())
}
