package upstream

import (
	"strings"
	"testing"
	"time"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
)

func TestAWithdrawnRequestIsNeverWritten(t *testing.T) {
	transport := &stdioTransport{wake: make(chan struct{}, 1)}
	kept, withdrawn := new(Call), new(Call)
	transport.request(withdrawn, wire.Message{Method: "withdrawn"})
	transport.request(kept, wire.Message{Method: "kept"})

	if transport.withdraw(withdrawn) {
		t.Error("the server would be told of a request that it never got")
	}
	if got := string(transport.take(nil)); got != `{"jsonrpc":"2.0","method":"kept"}`+"\n" {
		t.Errorf("wrote %q", got)
	}
	if !transport.withdraw(kept) {
		t.Error("the server would not be told to stop a request that it has")
	}
}

func TestNotificationsForAStalledProcessAreBounded(t *testing.T) {
	transport := &stdioTransport{wake: make(chan struct{}, 1)}
	large := wire.Message{Result: make([]byte, maxUnsent/4)}
	for range 10 {
		transport.tell(large)
	}
	transport.take(nil)
	transport.tell(large)
	if n := len(transport.queue); n != 4 {
		t.Errorf("%d lines wait", n)
	}
}

func TestTheTailOfStderrHoldsNoHalfLine(t *testing.T) {
	var stderr tail
	stderr.Write([]byte("token=" + strings.Repeat("s", tailSize)))
	stderr.Write([]byte("\nthe end\n"))
	if got := stderr.String(); got != "the end" {
		t.Errorf("the tail is %q", got)
	}
}

func TestPausesBetweenRestartsGrowToThirtySeconds(t *testing.T) {
	var pause time.Duration
	for range 8 {
		if next := longer(pause); next > pause {
			pause = next
		} else {
			t.Fatalf("%v follows %v", next, pause)
		}
	}
	if pause != 30*time.Second || longer(pause) != pause {
		t.Errorf("the pause reaches %v, and then %v", pause, longer(pause))
	}
}
