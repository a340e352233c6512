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
	inCall.due.Store(0)
	idle.await(idlePatience)

	cs.closeOverdue(time.Now().Add(2 * firstHeaderPatience))
	if _, err := silent.Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("a connection that never sent a header: %v", err)
	}
	for _, c := range []*connection{inCall, idle} {
		if err := c.SetDeadline(time.Time{}); err != nil {
			t.Errorf("a connection that was not overdue: %v", err)
		}
	}
}
