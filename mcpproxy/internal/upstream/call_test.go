package upstream

import (
	"context"
	"testing"
	"time"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
)

func TestACancelledCallGetsNothingThatWasWaitingForIt(t *testing.T) {
	call := &Call{conn: new(conn), wake: make(chan struct{}, 1)}
	call.deliver(wire.Message{Result: wire.Value(`{}`)}, new(wire.Buffer))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if m, err := call.Next(ctx, time.Time{}); m != nil || err != context.Canceled {
		t.Errorf("got %v, %v", m, err)
	}
}
