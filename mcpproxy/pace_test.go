package mcpproxy

import (
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
)

func TestOnlyLoneRequestsKeepToOneCore(t *testing.T) {
	const cores = 3
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	d, a := new(daemon), &agent{presence: newPresence(wire.NewBudget(budgetSize, nil))}
	a.presence.seen.Store(time.Now().Unix())
	d.current.Store(&snapshot{agents: map[string]*agent{"": a}})
	p, padding := &d.pace, ""
	call := func(times, want int) {
		t.Helper()
		for range times {
			r := httptest.NewRequest(http.MethodPost, endpointPath, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`+padding))
			x := exchange{daemon: d, conn: new(connection), http: r, out: newReply(httptest.NewRecorder(), r), agent: a}
			x.post()
		}
		if got := runtime.GOMAXPROCS(0); got != want {
			t.Errorf("%d cores are in use, want %d", got, want)
		}
	}
	call(loneRequests-1, cores)
	call(1, 1)
	p.enter() // and it stays in flight
	call(1, cores)
	call(2*loneRequests, cores)
	p.leave()
	call(2*loneRequests, 1)
	padding = strings.Repeat(" ", largeRequest)
	call(1, cores)
}
