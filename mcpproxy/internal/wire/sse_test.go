package wire

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

type event struct {
	kind, data, id string
	retry          time.Duration
}

func readEvents(stream io.Reader, limit int) (events []event, err error) {
	for r := NewEventReader(stream); ; {
		data := Buffer{Limit: limit, Budget: NewBudget(int64(limit), nil)}
		kind, err := r.Next(&data)
		if err != nil {
			return events, err
		}
		events = append(events, event{kind, string(data.Bytes), r.LastID, r.Retry})
	}
}

// modelEvents reads a whole stream line by line, as the HTML standard describes.
func modelEvents(stream string) (events []event) {
	stream = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(stream, "\uFEFF"))
	lines := strings.Split(stream, "\n")
	var e event
	for _, line := range lines[:len(lines)-1] {
		name, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		kept := value[:min(len(value), maxFieldLength)]
		switch ms, err := strconv.ParseUint(kept, 10, 32); {
		case line == "":
			if e.data = strings.TrimSuffix(e.data, "\n"); e.data != "" {
				events = append(events, e)
			}
			e.kind, e.data = "", ""
		case name == "data":
			e.data += value + "\n"
		case name == "event":
			e.kind = kept
		case name == "id" && !strings.Contains(kept, "\x00"):
			e.id = kept
		case name == "retry" && err == nil:
			e.retry = time.Duration(ms) * time.Millisecond
		}
	}
	return events
}

func FuzzEventReader(f *testing.F) {
	for _, stream := range []string{
		"event: message\ndata: {}\n\n",
		"\uFEFFdata:a\r\ndata\r\ndata:  b:c\r\n\r\n\uFEFFdata:d\n\n",
		"id: 1\revent: primed\rdata:\r\r: comment\rretry: 50\rretry: x\rdata: a\r\r",
		"id: 1\n\nid: 2\x00\ndata: a\n\nid\ndata: b\n\ndata: cut short\n",
		"event: " + strings.Repeat("x", 2*maxFieldLength) + "\nData: a\ndata: b\n\n",
	} {
		f.Add(stream, []byte{})
		f.Add(stream, bytes.Repeat([]byte{1}, 100))
	}
	f.Fuzz(func(t *testing.T, stream string, sizes []byte) {
		var chunks []io.Reader
		rest := strings.NewReader(stream)
		for _, size := range sizes {
			chunks = append(chunks, io.LimitReader(rest, int64(size)))
		}
		got, err := readEvents(io.MultiReader(append(chunks, rest)...), len(stream))
		if want := modelEvents(stream); err != io.EOF || !slices.Equal(got, want) {
			t.Errorf("got %#v, %v, want %#v", got, err, want)
		}
	})
}

func TestEventLimit(t *testing.T) {
	events, err := readEvents(strings.NewReader("data: 1234\n\ndata: 12\ndata: 34\n\n"), 4)
	if len(events) != 1 || err != ErrTooLarge {
		t.Errorf("got %#v, %v", events, err)
	}
}

func TestEventDoesNotWaitForMore(t *testing.T) {
	var written bytes.Buffer
	WriteEvent(&written, []byte("{}\n"))
	for _, stream := range []string{written.String(), "event:message\rdata:{}\r\r"} {
		r := NewEventReader(io.MultiReader(strings.NewReader(stream), iotest.ErrReader(errors.New("read too far"))))
		data := Buffer{Limit: 2}
		if kind, err := r.Next(&data); err != nil || kind != "message" || string(data.Bytes) != "{}" {
			t.Errorf("%q: %q, %q, %v", stream, kind, data.Bytes, err)
		}
	}
}
