package mcpproxy

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
)

// An unreadResponse goes to an agent that has stopped reading.
type unreadResponse struct{ net.Conn }

func (unreadResponse) Header() http.Header { return http.Header{} }
func (unreadResponse) WriteHeader(int)     {}
func (unreadResponse) Flush()              {}

// A write with no deadline would fail this as a deadlock.
func TestAnAgentThatStopsReadingIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _ := net.Pipe()
		request := httptest.NewRequest(http.MethodGet, endpointPath, nil)
		request.Header.Set("Accept", "text/event-stream")
		r := newReply(unreadResponse{conn}, request)
		if r.notify(wire.Message{Method: "notifications/message"}) || !r.broken {
			t.Error("the reply goes on")
		}
	})
}

func TestNotReadingDoesNotPutOffACancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _ := net.Pipe()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		r, start := reply{w: unreadResponse{conn}, canStream: true, call: ctx}, time.Now()
		if r.notify(wire.Message{Method: "notifications/message"}) || time.Since(start) != time.Second+cancelPatience {
			t.Errorf("the write ended after %v", time.Since(start))
		}
	})
}
