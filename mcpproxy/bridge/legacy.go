package bridge

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
)

const (
	// reopenEvery is how often a session's stream is tried while the daemon is away.
	reopenEvery = 500 * time.Millisecond
	// cancelEvery is how often a cancellation is repeated, since it can overtake its request.
	cancelEvery = 100 * time.Millisecond
	endPatience = time.Second
)

// A session is what a legacy agent's initialize led to. The zero one stands for none.
type session struct {
	id, revision string
	initialize   wire.Value
}

func (r *relay) begin(initialize wire.Value, got reply) {
	s := &session{got.session, got.answer.Get("result", "protocolVersion").Str(), initialize}
	r.session.Store(s)
	r.streams.Go(func() { r.hold(s) })
}

func (s *session) header() http.Header {
	if s.id == "" {
		return http.Header{}
	}
	return http.Header{wire.HeaderSession: {s.id}, wire.HeaderVersion: {s.revision}}
}

// sendLegacy sends a message again only after a 404, which the daemon gives
// for an unknown session before it looks at what is asked. Closing a response
// would cancel nothing in this era, so a cancelled request is read to its end.
func (r *relay) sendLegacy(q *request, each func(wire.Value)) (reply, error) {
	s := r.session.Load()
	got, err := r.post(r.ctx, s.header(), q.body, each)
	if got.status == http.StatusNotFound && s.id != "" && r.renew(s) {
		return r.post(r.ctx, r.session.Load().header(), q.body, each)
	}
	return got, err
}

func (r *relay) cancelLegacy(q *request, note wire.Value) {
	for {
		r.post(r.ctx, r.session.Load().header(), note, ignore)
		select {
		case <-q.done:
			return
		case <-time.After(cancelEvery):
		}
	}
}

// renew replaces a session that the daemon no longer knows. An agent on stdio cannot be asked to.
func (r *relay) renew(lost *session) bool {
	r.greeting.Lock()
	defer r.greeting.Unlock()
	if r.session.Load() == lost {
		if got, _ := r.post(r.ctx, http.Header{}, lost.initialize, ignore); got.session != "" {
			r.begin(lost.initialize, got)
		}
	}
	return r.session.Load() != lost
}

// hold keeps a session's stream open, for the messages that belong to no call.
func (r *relay) hold(s *session) {
	for r.session.Load() == s {
		response, err := r.send(r.ctx, http.MethodGet, s.header(), nil)
		if errors.Is(err, errKeyRefused) {
			return
		}
		if err == nil {
			read(response, r.pass)
			if response.StatusCode == http.StatusNotFound {
				r.renew(s)
			}
		}
		select {
		case <-r.ctx.Done():
			return
		case <-time.After(reopenEvery):
		}
	}
}

func (r *relay) endSession() {
	ctx, cancel := context.WithTimeout(context.Background(), endPatience)
	defer cancel()
	if s := r.session.Load(); s.id != "" {
		if response, err := r.send(ctx, http.MethodDelete, s.header(), nil); err == nil {
			response.Body.Close()
		}
	}
}
