package mcpproxy

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerholm/holm/mcpproxy/audit"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/statefs"
)

// inputKinds holds what a server may ask of an agent. Roots are not among
// them: one agent's answer would change a shared server for all.
var inputKinds = map[string]string{
	"sampling/createMessage": statefs.Sampling,
	"elicitation/create":     statefs.Elicitation,
}

// checkInput returns nil if the server may ask this agent for a kind of input, in an era.
func (c *call) checkInput(input string, era statefs.Era) *outcome {
	switch {
	case input != statefs.Sampling && input != statefs.Elicitation:
		return c.neverRelayed(input)
	case !c.refresh() || !c.agent.mayBeAsked(c.server.ID, input):
		return c.denyInput(fmt.Sprintf("it needs %s, which this agent is not granted (holm grant --input %[1]s)", input))
	case c.era != era:
		return failed("it needs %s, which is not relayed between a %s server and a %s agent; "+
			"if the server speaks both eras, its owner can run holm modify server %s --protocol %[3]s", input, era, c.era, c.server.ID)
	}
	return nil
}

func (c *call) neverRelayed(what string) *outcome {
	return c.denyInput(fmt.Sprintf("it needs %.40q, which Steerholm never relays", what))
}

// denyInput refuses a call that has already reached its server.
func (c *call) denyInput(reason string) *outcome {
	refusal := c.deny(reason)
	refusal.ended = audit.Error
	return refusal
}

// declares reports whether the agent has said that it can give a kind of input.
func (c *call) declares(input string) bool {
	if c.era == statefs.Modern {
		return c.meta.Get(mcp.MetaKeyClientCapabilities).Get(input).Kind() == wire.KindObject
	}
	return input == statefs.Sampling && c.session.sampling || input == statefs.Elicitation && c.session.elicitation
}

// grantedCapabilities returns what a modern server is told that a modern agent can do.
func (c *call) grantedCapabilities() (granted wire.Object) {
	if c.era != statefs.Modern {
		return nil
	}
	for _, declared := range c.meta.Get(mcp.MetaKeyClientCapabilities).Object() {
		if c.agent.mayBeAsked(c.server.ID, declared.Name()) {
			granted = append(granted, declared)
		}
	}
	return granted
}

// ask passes a legacy server's request on to the agent, under an id of its own.
func (c *call) ask(m *wire.Message) {
	input := inputKinds[m.Method]
	refusal := c.checkInput(input, statefs.Legacy)
	if refusal == nil && c.declares(input) {
		id := "holm-" + rand.Text()
		if c.agent.presence.expect(id, c, slices.Clone(m.ID)) && c.out.notify(wire.Message{ID: wire.String(id), Method: m.Method, Params: m.Params}) {
			return
		}
	}
	if refusal == nil {
		refusal = invalid(http.StatusOK, jsonrpc.CodeInvalidRequest, "the agent cannot be asked for %s", input)
	}
	c.upstream.Respond(wire.Message{ID: m.ID, Error: refusal.err})
}

// withdrawAsk tells the agent that the server no longer wants an answer.
func (c *call) withdrawAsk(serverID wire.Value) {
	if id := c.agent.presence.forget(c, serverID); id != "" {
		c.out.notify(wire.Message{Method: "notifications/cancelled", Params: wire.Object{wire.Field("requestId", wire.String(id))}})
	}
}

// inputRequired handles a modern server's way of asking: a result that makes
// the agent repeat the call with its answers. The repeat is decided afresh.
func (c *call) inputRequired(result wire.Object) *outcome {
	methods, err := askedIn(result)
	if err != nil {
		return unavailable(c.server, fmt.Errorf("its request for input is malformed: %w", err))
	}
	for _, method := range methods {
		input, known := inputKinds[method]
		if !known {
			return c.neverRelayed(method)
		}
		if refusal := c.checkInput(input, statefs.Modern); refusal != nil {
			return refusal
		}
	}
	if c.era != statefs.Modern || c.upstream.Era != statefs.Modern {
		// A legacy client would read this result as an empty success.
		return failed("the server wants the call repeated, which needs the modern era on both sides; see holm modify server --protocol")
	}
	if state := result.Get("requestState"); !state.Missing() {
		result = result.With("requestState", wire.String(c.signer.sealState(c.identity(), state, time.Now())))
	}
	o := success(c.translate(result, result.Get("resultType")))
	o.reason = "the server asked for input"
	return o
}

// askedIn returns the methods that a result asks for. It fails if a client could read others in it.
func askedIn(result wire.Object) (methods []string, err error) {
	requests := result.Get("inputRequests")
	if !requests.Missing() && requests.Kind() != wire.KindObject {
		return nil, errors.New(`"inputRequests" must be an object`)
	}
	_, err = wire.Parse(result.Value())
	for _, request := range requests.Object() {
		methods = append(methods, request.Value.Get("method").Str())
		err = cmp.Or(err, request.Value.Object().CheckCase("method"))
	}
	return methods, cmp.Or(err, result.CheckCase("inputRequests"))
}

// identity is all that a repeated call must share with the first.
func (c *call) identity() []string {
	return []string{c.agent.ID, c.agent.KeyHash, c.server.ID, c.Method, c.name, string(c.args.Value().Canonical())}
}

// resume checks what a repeated call brings back, and gives the server its own state again.
func (c *call) resume(params wire.Object) (wire.Object, *outcome) {
	state, responses := params.Get("requestState"), params.Get("inputResponses")
	if state.Missing() && responses.Missing() {
		return params, nil
	}
	if c.era != statefs.Modern || !responses.Missing() && responses.Kind() != wire.KindObject {
		return nil, invalid(http.StatusOK, jsonrpc.CodeInvalidParams, `"requestState" and "inputResponses", an object, belong to revision %s`, wire.Modern)
	}
	for _, response := range responses.Object() {
		if refusal := c.checkInput(c.inputIn(response.Value), statefs.Modern); refusal != nil {
			refusal.ended = ""
			return nil, refusal
		}
	}
	if state.Missing() {
		return params, nil
	}
	own, ok := c.signer.openState(c.identity(), state.Str(), time.Now())
	if !ok {
		return nil, invalid(http.StatusOK, jsonrpc.CodeInvalidParams, `"requestState" is not from this call, or has expired; make the call anew`)
	}
	return params.With("requestState", own), nil
}

// inputIn tells by its keys which kind of input a response is. If it could be
// two, it returns the one that is not granted.
func (c *call) inputIn(response wire.Value) string {
	has := func(name string) bool {
		return slices.ContainsFunc(response.Object(), func(m wire.Member) bool { return wire.SameFold(m.Name(), name) })
	}
	sampling := c.agent.mayBeAsked(c.server.ID, statefs.Sampling)
	switch {
	case has("roots"):
		return "roots"
	case !sampling && (has("role") || has("model")), sampling && !has("action"):
		return statefs.Sampling
	}
	return statefs.Elicitation
}
