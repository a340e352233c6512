// Package audit writes, rotates and reads the log of calls: one JSON line each,
// in the files events-000001.jsonl and onward.
package audit

import (
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/steerholm/holm/keys"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
)

// A Decision is what holm did with a call.
type Decision string

// The decisions.
const (
	Allowed Decision = "allowed"
	Denied  Decision = "denied"
	Failed  Decision = "error" // the server could not be reached, or did not answer
)

// A Result is how a call ended.
type Result string

// The results. A denied call has none.
const (
	OK        Result = "ok"
	Error     Result = "error"
	Cancelled Result = "cancelled"
)

const (
	maxRecordSize = 8<<10 - 128 // with room for what is added on writing
	maxNameSize   = 256
	maxTextSize   = 1024
	timeLayout    = "2006-01-02T15:04:05.000Z"
)

// A Record describes one call. An empty string is written as null.
type Record struct {
	Start            time.Time
	Latency          time.Duration
	Agent, AgentID   string
	Server, ServerID string
	Kind             string
	Tool             string // or prompt, or resource URI
	Decision         Decision
	Reason           string
	Result           Result
	Args             wire.Object
}

// appendLine appends the record, masked and cut to size, and a line feed.
func (r *Record) appendLine(b []byte) []byte {
	start := len(b)
	b = append(r.Start.UTC().AppendFormat(append(b, `{"ts":"`...), timeLayout), '"')
	for _, field := range [...]struct {
		key, text string
		limit     int
	}{
		{"agent", r.Agent, maxNameSize}, {"agent_id", r.AgentID, maxNameSize},
		{"server", r.Server, maxNameSize}, {"server_id", r.ServerID, maxNameSize},
		{"kind", r.Kind, maxNameSize}, {"tool", r.Tool, maxTextSize},
		{"decision", string(r.Decision), maxNameSize}, {"reason", r.Reason, maxTextSize},
		{"result", string(r.Result), maxNameSize},
	} {
		b = append(append(append(b, `,"`...), field.key...), `":`...)
		if field.text == "" {
			b = append(b, "null"...)
		} else {
			b = appendClipped(b, keys.Mask(field.text), field.limit)
		}
	}
	b = append(b, `,"latency_ms":`...)
	b = strconv.AppendFloat(b, float64(r.Latency.Microseconds())/1000, 'f', -1, 64)

	args := maskArgs(r.Args)
	b = appendClipped(append(b, `,"args_summary":`...), summarize(args), maxTextSize)
	b = appendArgs(b, args, maxRecordSize-(len(b)-start))
	wire.Flatten(b[start:])
	return append(b, "}\n"...)
}

const ellipsis = "…"

// appendClipped appends text as a JSON string of at most limit bytes.
func appendClipped(b []byte, text string, limit int) []byte {
	for n := limit; ; {
		out := wire.AppendString(b, clip(text, n))
		size := len(out) - len(b)
		if size <= limit || n <= len(ellipsis) {
			return out
		}
		n = min(n, len(text))*limit/size - 1 // escapes made it longer
	}
}

// clip shortens text to about n bytes, and marks the cut.
func clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	n = max(n-len(ellipsis), 0)
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n] + ellipsis
}
