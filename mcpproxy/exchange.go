package mcpproxy

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
)

// An exchange is one HTTP request from a known agent.
type exchange struct {
	*daemon
	conn    *connection
	http    *http.Request
	out     reply
	agent   *agent  // as it was at the last refresh
	session session // zero if there is none
}

// refresh brings the agent up to date, and reports whether its key still holds.
// It is called after every wait, so that nothing is decided by old rules.
func (x *exchange) refresh() bool {
	if now, p := time.Now(), x.agent.presence; p.seen.Load() != now.Unix() {
		if !p.isAbout(now) && x.current.Load().stamp.PolicyStale(x.agent.ID) {
			x.reload()
		}
		p.seen.Store(now.Unix())
	}
	a := x.snapshot().agents[x.agent.ID]
	if a == nil || a.presence != x.agent.presence {
		return false
	}
	x.agent = a
	return true
}

// joinSession checks the session id, if the request has one, and answers 404 if it is bad.
func (x *exchange) joinSession() (ok bool) {
	if x.http.Header[wire.HeaderSession] == nil {
		return true
	}
	// A connection mostly keeps to one session, whose MAC need not be checked each time.
	id, conn := onlyHeader(x.http, wire.HeaderSession), x.conn
	if ok = conn.sessionOf == x.agent.presence && conn.session.id == id; ok {
		x.session = conn.session
	} else if x.session, ok = x.signer.openSession(x.agent, id); ok {
		conn.session, conn.sessionOf = x.session, x.agent.presence
	}
	if ok = ok && !x.agent.presence.wasDeleted(x.session.id); !ok {
		x.out.send(nil, invalid(http.StatusNotFound, jsonrpc.CodeInvalidRequest, "this key has no such session; send initialize again"))
	}
	return ok
}

func (x *exchange) post() {
	body := wire.Buffer{Limit: wire.MaxRequestSize, Budget: x.agent.presence.share}
	defer body.Release()
	switch err := body.ReadBody(x.http.Body, x.http.ContentLength); {
	case errors.Is(err, wire.ErrTooLarge):
		turnAway(x.out.w, http.StatusRequestEntityTooLarge, fmt.Sprintf("The request is larger than Steerholm's limit of %d MiB.", wire.MaxRequestSize>>20))
	case errors.Is(err, wire.ErrNoRoom):
		x.out.w.Header().Set("Retry-After", "1")
		turnAway(x.out.w, http.StatusServiceUnavailable, "Steerholm is relaying too many large messages at once; try again.")
	case err != nil:
		turnAway(x.out.w, http.StatusBadRequest, "The request's body did not arrive whole.")
	case !x.refresh():
		askForKey(x.out.w)
	default:
		if x.conn.await(0); len(body.Bytes) > largeRequest {
			x.pace.widen()
		}
		x.pace.enter()
		defer x.pace.leave()
		x.receive(body.Bytes)
	}
}

func (x *exchange) delete() {
	switch {
	case !x.joinSession():
	case x.session.id == "":
		x.out.send(nil, invalid(http.StatusBadRequest, jsonrpc.CodeInvalidRequest, "DELETE needs the header %s", wire.HeaderSession))
	default:
		x.agent.presence.endSession(x.session.id)
		x.out.w.WriteHeader(http.StatusOK)
	}
}
