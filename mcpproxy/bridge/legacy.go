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

// A session is what a legacy agent's initialize led to. The zero one stands for
// none. It needs no renewing, as the daemon still knows it after a restart.
type session struct{ id, revision string }

func (r *relay) begin(got reply) {
	s := &session{got.session, got.answer.Get("result", "protocolVersion").Str()}
	r.session.Store(s)
	r.streams.Go(func() { r.hold(s) })
}

func (s *session) header() http.Header {
	if s.id == "" {
		return http.Header{}
	}
	return http.Header{wire.HeaderSession: {s.id}, wire.HeaderVersion: {s.revision}}
}

// sendLegacy reads even a cancelled request to its end, as closing a response cancels nothing in this era.
func (r *relay) sendLegacy(q *request, each func(wire.Value)) (reply, error) {
	return r.post(r.ctx, r.session.Load().header(), q.body, each)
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

// hold keeps a session's stream open, for the messages that belong to no call.
func (r *relay) hold(s *session) {
	for r.session.Load() == s {
		response, err := r.send(r.ctx, http.MethodGet, s.header(), nil)
		if err == nil {
			read(response, r.pass)
		}
		if errors.Is(err, errKeyRefused) || err == nil && response.StatusCode == http.StatusNotFound {
			return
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
