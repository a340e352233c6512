package mcpproxy

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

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
