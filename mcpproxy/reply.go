package mcpproxy

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
)

const (
	// An agent has writePatience, and a second more for each MiB, to take what is written to it.
	writePatience = 30 * time.Second
	// Once its call is cancelled it has only this, or an agent could put that off by not reading.
	cancelPatience = time.Second
	// smallReply is what a socket takes without the agent reading.
	smallReply = 16 << 10
	// tinyReply is what net/http measures by itself.
	tinyReply = 1 << 10
)

// A replyForm is the shape of a response's body.
type replyForm int

const (
	undecided   replyForm = iota // nothing is written: one JSON object, unless a stream begins
	streaming                    // server-sent events
	batchDue                     // a JSON array, of which nothing is written
	batchOpen                    // its bracket is written
	batchFilled                  // and an element
)

// A reply is the HTTP response to an exchange. Only the exchange's goroutine writes it.
type reply struct {
	w         http.ResponseWriter
	canStream bool
	call      context.Context // of the call that is being relayed, if one is
	form      replyForm
	broken    bool // the agent has gone, or has stopped reading
}

func newReply(w http.ResponseWriter, r *http.Request) reply {
	accept := strings.Join(r.Header["Accept"], ",")
	return reply{w: w, canStream: strings.Contains(accept, "text/event-stream") || strings.Contains(accept, "*/*")}
}

// write sends about size bytes at once, and reports whether they were taken.
func (r *reply) write(size int, write func() error) bool {
	if r.broken {
		return false
	}
	control := http.NewResponseController(r.w)
	control.SetWriteDeadline(time.Now().Add(writePatience + time.Duration(size>>20)*time.Second))
	if r.call != nil {
		hurried := make(chan struct{})
		stop := context.AfterFunc(r.call, func() {
			control.SetWriteDeadline(time.Now().Add(cancelPatience))
			close(hurried)
		})
		defer func() {
			if !stop() {
				<-hurried
			}
		}()
	}
	if r.broken = write() != nil || control.Flush() != nil; !r.broken {
		control.SetWriteDeadline(time.Time{})
	}
	return !r.broken
}

func (r *reply) writeText(text string) bool {
	return r.write(0, func() error { _, err := io.WriteString(r.w, text); return err })
}

// openStream reports whether the reply is a stream of events, making it one if it can be.
func (r *reply) openStream() bool {
	if r.form == undecided && r.canStream {
		r.w.Header().Set("Content-Type", "text/event-stream")
		r.w.Header().Set("Cache-Control", "no-store")
		r.w.Header().Set("X-Accel-Buffering", "no")
		r.form = streaming
	}
	return r.form == streaming
}

// notify sends a message ahead of the response, and reports whether it could.
func (r *reply) notify(m wire.Message) bool {
	if !r.openStream() {
		return false
	}
	line := m.Line()
	return r.write(len(line), func() error { return wire.WriteEvent(r.w, line) })
}

// keepAlive sends bytes that mean nothing.
func (r *reply) keepAlive() {
	switch {
	case r.openStream():
		r.writeText(":\n\n")
	case r.form == batchDue:
		r.form = batchOpen
		r.writeText("[")
	case r.form != undecided:
		r.writeText(" ")
	}
}

// send ends a request.
func (r *reply) send(id wire.Value, o *outcome) {
	if o.result == nil && o.err == nil { // a cancelled request gets no response
		if !r.openStream() {
			r.accept()
		}
		return
	}
	m := wire.Message{ID: id, Result: o.result, Error: o.err}
	if r.form == streaming {
		r.notify(m)
		return
	}
	var large wire.Value // is written from where it lies, into the gap that it leaves in the line
	if len(m.Result) > smallReply {
		large, m.Result = m.Result, wire.Value{}
	}
	line := m.Line()
	size := len(line) + len(large)
	switch r.form {
	case undecided:
		header := r.w.Header()
		header["Content-Type"], header["Date"] = jsonType, nil // no client reads a date
		if size > tinyReply {
			header.Set("Content-Length", strconv.Itoa(size))
		}
		if r.w.WriteHeader(o.status); size <= smallReply {
			r.w.Write(line)
			return
		}
	case batchDue:
		r.keepAlive()
		r.form = batchFilled
	case batchOpen:
		r.form = batchFilled
	case batchFilled:
		r.writeText(",")
	}
	end := len(line) - len("}\n")
	r.write(size, func() error { _, err := (&net.Buffers{line[:end], large, line[end:]}).WriteTo(r.w); return err })
}

var jsonType = []string{"application/json"}

// accept acknowledges a message that has no response.
func (r *reply) accept() {
	if r.form == undecided {
		r.w.WriteHeader(http.StatusAccepted)
	}
}

func (r *reply) beginBatch() {
	r.w.Header()["Content-Type"] = jsonType
	r.form = batchDue
}

func (r *reply) endBatch() {
	if r.form == batchDue {
		r.w.Header().Del("Content-Type")
		r.w.WriteHeader(http.StatusAccepted)
	} else {
		r.writeText("]")
	}
}
