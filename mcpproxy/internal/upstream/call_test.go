package upstream

import (
	"context"
	"testing"
	"time"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
)

func TestOnlyHolmsOwnCallReadsWhatCameBeforeItsEnd(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for agentID, want := range map[string]error{"agt_1": context.Canceled, "": nil} {
		call := &Call{conn: new(conn), request: Request{AgentID: agentID}, wake: make(chan struct{}, 1)}
		call.deliver(wire.Message{Result: wire.Value(`{}`)}, new(wire.Buffer))
		if m, err := call.Next(ctx, time.Time{}); err != want || (m == nil) == (want == nil) {
			t.Errorf("the call of %q got %v, %v", agentID, m, err)
		}
	}
}
