package mcpproxy

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerholm/holm/mcpproxy/internal/upstream"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/statefs"
)

const (
	maxBatch = 256
	// maxIDSize bounds an id and a progress token, which are compared and repeated.
	maxIDSize = 1 << 10
)

// The keys that holm reads or removes. In another letter case they are refused.
var (
	paramKeys = []string{"name", "arguments", "uri", "ref", "argument", "context", "_meta", "task", "requestState", "inputResponses"}
	metaKeys  = []string{
		"progressToken", mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientCapabilities, mcp.MetaKeyClientInfo,
		upstream.MetaKeyLogLevel, mcp.MetaKeySubscriptionID, "io.modelcontextprotocol/related-task",
	}
)

var revisions = append([]string{wire.Modern}, wire.Legacy...)

// A request is one message from an agent. Both eras come down to this.
type request struct {
	*exchange
	wire.Message
	meta wire.Object
	era  statefs.Era
	// fault is why the message is refused before anything is decided, or nil.
	fault *outcome
}

// receive parses a body, strictly and once. What is forwarded is cut from the
// same bytes that were checked.
func (x *exchange) receive(body []byte) {
	v, err := wire.Parse(body)
	switch {
	case err != nil:
		// A lenient reading serves only to address the refusal and to record it.
		loose, _ := wire.ParseRelayed(body)
		r := x.newRequest(loose)
		if r.fault = invalid(http.StatusBadRequest, jsonrpc.CodeInvalidRequest, "%v", err); loose == nil {
			r.fault = invalid(http.StatusBadRequest, jsonrpc.CodeParseError, "%v", err)
		}
		r.handle()
	case v.Kind() == wire.KindArray:
		x.receiveBatch(v)
	default:
		if r := x.newRequest(v); r.era == statefs.Modern || r.Method == "initialize" || x.joinSession() {
			r.handle()
		}
	}
}

// receiveBatch handles the messages one after another, each as if it had come alone.
func (x *exchange) receiveBatch(batch wire.Value) {
	if !x.joinSession() {
		return
	}
	var messages []wire.Value
	for v := range batch.Elements() {
		if messages = append(messages, v); len(messages) > maxBatch {
			break
		}
	}
	revision := cmp.Or(x.http.Header.Get(wire.HeaderVersion), x.session.revision, wire.WithBatches)
	if revision != wire.WithBatches || len(messages) == 0 || len(messages) > maxBatch {
		x.out.send(nil, invalid(http.StatusBadRequest, jsonrpc.CodeInvalidRequest,
			"only revision %s has batches, of 1 to %d messages", wire.WithBatches, maxBatch))
		return
	}
	x.out.beginBatch()
	for _, v := range messages {
		r := x.newRequest(v)
		if r.Method == "initialize" {
			r.fault = invalid(http.StatusBadRequest, jsonrpc.CodeInvalidRequest, "initialize cannot be part of a batch")
		}
		r.handle()
	}
	x.out.endBatch()
}

func (x *exchange) newRequest(v wire.Value) *request {
	m, err := wire.Decode(v)
	r := &request{exchange: x, Message: m, meta: m.Params.Get("_meta").Object(), era: statefs.Legacy}
	if err == nil {
		err = cmp.Or(m.Params.CheckCase(paramKeys...), r.meta.CheckCase(metaKeys...))
	}
	if len(m.ID) > maxIDSize || len(r.meta.Get("progressToken")) > maxIDSize || len(m.Params.Get("requestId")) > maxIDSize {
		r.ID, err = nil, fmt.Errorf("an id or a progress token is longer than the limit of %d bytes", maxIDSize)
	}
	header, declared := x.http.Header.Get(wire.HeaderVersion), r.meta.Get(mcp.MetaKeyProtocolVersion)
	if header == wire.Modern && m.Method != "initialize" || declared != nil && !slices.ContainsFunc(wire.Legacy, declared.Is) {
		r.era = statefs.Modern
	}
	switch {
	case err != nil:
		r.fault = invalid(http.StatusBadRequest, jsonrpc.CodeInvalidRequest, "%v", err)
	case r.era == statefs.Modern && m.IsRequest():
		r.fault = r.checkModern()
	case header != "" && m.Method != "initialize" && !slices.Contains(revisions, header):
		r.fault = unsupportedRevision(header)
	}
	return r
}

// checkModern checks what stands in for a handshake, and that the headers agree
// with the body. Only the body is ever decided on.
func (r *request) checkModern() *outcome {
	revision, declared := r.meta.Get(mcp.MetaKeyProtocolVersion).Text()
	level := r.meta.Get(upstream.MetaKeyLogLevel)
	switch {
	case !declared:
		return invalid(http.StatusBadRequest, jsonrpc.CodeInvalidParams, "_meta needs %q", mcp.MetaKeyProtocolVersion)
	case onlyHeader(r.http, wire.HeaderVersion) != revision:
		return headerMismatch(wire.HeaderVersion)
	case revision != wire.Modern:
		return unsupportedRevision(revision)
	case r.meta.Get(mcp.MetaKeyClientCapabilities).Kind() != wire.KindObject:
		return invalid(http.StatusBadRequest, jsonrpc.CodeInvalidParams, "_meta needs %q", mcp.MetaKeyClientCapabilities)
	case !level.Missing() && !slices.Contains(logLevels, level.Str()):
		return invalid(http.StatusBadRequest, jsonrpc.CodeInvalidParams, "%q is not a log level", upstream.MetaKeyLogLevel)
	case onlyHeader(r.http, wire.HeaderMethod) != r.Method:
		return headerMismatch(wire.HeaderMethod)
	}
	if key := wire.NameKey(r.Method); key != "" {
		if name, ok := r.mirrored(wire.HeaderName); !ok || !r.Params.Get(key).Is(name) {
			return headerMismatch(wire.HeaderName)
		}
	}
	return nil
}

// mirrored decodes a header that repeats part of the body.
func (r *request) mirrored(name string) (text string, ok bool) {
	text, ok = wire.DecodeHeader(onlyHeader(r.http, name))
	return text, ok && len(r.http.Header[name]) == 1
}

func headerMismatch(name string) *outcome {
	return invalid(http.StatusBadRequest, mcp.CodeHeaderMismatch, "the header %s is missing, or does not agree with the body", name)
}

func unsupportedRevision(requested string) *outcome {
	requested = fmt.Sprintf("%.40s", requested)
	o := invalid(http.StatusBadRequest, mcp.CodeUnsupportedProtocolVersion, "the protocol version %q is not supported", requested)
	data := wire.Object{wire.Field("supported", wire.Strings(revisions...)), wire.Field("requested", wire.String(requested))}
	o.err = o.err.Object().With("data", data.Value()).Value()
	return o
}
