package mcpproxy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/steerholm/holm/mcpproxy/audit"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/mcpproxy/policy"
	"github.com/steerholm/holm/statefs"
)

func TestAPanicFailsOnlyItsCall(t *testing.T) {
	dir, err := statefs.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	var logged strings.Builder
	d := &daemon{closing: t.Context(), Options: Options{Dir: dir, Logf: func(format string, args ...any) { fmt.Fprintf(&logged, format, args...) }}}
	if d.log, err = audit.Open(dir, statefs.Retention{}); err != nil {
		t.Fatal(err)
	}
	defer d.log.Close()
	a := &agent{policy: new(policy.Policy), presence: newPresence(wire.NewBudget(budgetSize, nil))}
	send := func() string {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, endpointPath, nil)
		x := &exchange{daemon: d, http: r, out: newReply(w, r), agent: a}
		x.receive([]byte(`{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"t","arguments":{"a":"private"}}}`))
		return w.Body.String()
	}

	// With no snapshot, the call panics once it is counted as in flight.
	if answer := send(); !strings.Contains(answer, `"id":7`) || !strings.Contains(answer, "internal error") || len(a.presence.calls) > 0 {
		t.Errorf("the answer is %s, with %d calls left in flight", answer, len(a.presence.calls))
	}
	if text := logged.String(); !strings.Contains(text, "call.go") || strings.Contains(text, "private") {
		t.Errorf("the daemon logged %s", text)
	}
	d.changed.Store(new(make(chan struct{})))
	d.current.Store(new(snapshot))
	d.reload()
	if answer := send(); !strings.Contains(answer, "AUTHORIZATION_DENIED") {
		t.Errorf("the next answer is %s, and the daemon logged %s", answer, &logged)
	}
	records, _ := dir.ReadFile(statefs.AuditPrefix+"000001.jsonl", 1<<20)
	if lines := strings.Split(string(records), "\n"); len(lines) != 3 || !strings.Contains(lines[0], `"decision":"error"`) {
		t.Errorf("the records are:\n%s", records)
	}
}
