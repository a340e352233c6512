package mcpproxy

import (
	"io"
	"net"
	"testing"
	"time"
)

func TestOnlyAnOverdueConnectionIsClosed(t *testing.T) {
	cs := connections{all: map[net.Conn]*connection{}}
	open := func() (*connection, net.Conn) {
		ours, theirs := net.Pipe()
		t.Cleanup(func() { ours.Close() })
		cs.accept(t.Context(), ours)
		return cs.all[ours], theirs
	}
	_, silent := open()
	inCall, _ := open()
	idle, _ := open()
	inCall.await(0)
	idle.await(idlePatience)

	for range firstHeaderPatience / time.Second {
		cs.countDown()
	}
	if _, err := silent.Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("a connection that never sent a header: %v", err)
	}
	for _, c := range []*connection{inCall, idle} {
		if err := c.SetDeadline(time.Time{}); err != nil {
			t.Errorf("a connection that was not overdue: %v", err)
		}
	}
}

func TestShutdownWaitsForAgentsAndNotForStrangers(t *testing.T) {
	cs := connections{all: map[net.Conn]*connection{}}
	stranger, strangersEnd := net.Pipe()
	known, _ := net.Pipe()
	defer known.Close()
	cs.accept(t.Context(), stranger)
	cs.accept(t.Context(), known)
	cs.claim(cs.all[known], new(presence))

	cs.dismissStrangers()
	if _, err := strangersEnd.Read(make([]byte, 1)); err != io.EOF || known.SetDeadline(time.Time{}) != nil {
		t.Errorf("the stranger got %v, or the agent's connection is closed", err)
	}
}
