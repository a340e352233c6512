package bridge

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steerholm/holm/mcpproxy/control"
	"github.com/steerholm/holm/statefs"
)

func TestTheKeyGoesOnlyToTheDaemon(t *testing.T) {
	var heard atomic.Int64
	redirect := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		heard.Add(1)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	plain, secure := httptest.NewServer(redirect), httptest.NewTLSServer(redirect)
	defer plain.Close()
	defer secure.Close()
	withTLS := statefs.Endpoint{TLSCert: "file"}
	for name, c := range map[string]struct {
		server *httptest.Server
		status func(asked int64) control.Status
		heard  int64
	}{
		"the daemon":          {plain, func(n int64) control.Status { return control.Status{Accepted: n} }, 1},
		"another program":     {plain, func(int64) control.Status { return control.Status{} }, 0},
		"between two daemons": {plain, func(n int64) control.Status { return control.Status{Accepted: n, Started: time.Unix(n, 0)} }, 0},
		"its certificate": {secure, func(int64) control.Status {
			return control.Status{Endpoint: withTLS, Certificate: secure.Certificate().Raw}
		}, 1},
		"another certificate": {secure, func(n int64) control.Status {
			return control.Status{Endpoint: withTLS, Certificate: []byte{1}, Accepted: n}
		}, 0},
	} {
		var asked int64
		var out strings.Builder
		heard.Store(0)
		NewClient("key", func() (*control.Status, error) {
			asked++
			status := c.status(asked)
			status.Address = c.server.Listener.Addr().String()
			return &status, nil
		}).Relay(strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`), &out, t.Logf)
		if heard.Load() != c.heard || !strings.Contains(out.String(), `"id":1,"error"`) || strings.Contains(out.String(), "may have run") {
			t.Errorf("%s: heard %d requests, and the agent got %s", name, heard.Load(), &out)
		}
	}
}
