package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerholm/holm/mcpproxy/catalog"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/statefs"
)

const (
	// setupPatience bounds each of holm's own requests. It allows for an npx
	// that first has to download the server.
	setupPatience = 60 * time.Second
	// probePatience is how long a process may ignore server/discover before it is sent initialize too.
	probePatience = 2 * time.Second
)

// older lists the revisions before Streamable HTTP, which servers on stdio still speak.
var older = []string{"2024-11-05", "2024-10-07"}

// An agreement is the outcome of a handshake.
type agreement struct {
	revision     string
	capabilities wire.Value
	instructions string
}

func (c *conn) agree(revision string, result wire.Value) {
	c.agreed.Store(&agreement{revision, result.Get("capabilities"), result.Get("instructions").Str()})
}

func (c *conn) revision() string { return c.agreed.Load().revision }

func (c *conn) offers(path ...string) bool {
	return (&catalog.Catalog{Capabilities: c.agreed.Load().capabilities}).Offers(path...)
}

// startOver is the outcome of a probe that has spoiled its process: it says in
// which era to greet a fresh one.
type startOver statefs.Era

func (startOver) Error() string { return "the probe for its protocol revision failed" }

// connect returns a conn even if it fails, for the sake of its stderr.
func (s *Server) connect(attempt context.Context, settings Settings) (*conn, error) {
	c := s.newConn(attempt, settings)
	var err error
	c.contain(func() { err = c.open() })
	if era, spoiled := errors.AsType[startOver](err); spoiled && attempt.Err() == nil {
		c.close()
		settings.Protocol = statefs.Era(era)
		return s.connect(attempt, settings)
	}
	return c, err
}

func (c *conn) open() (err error) {
	start := startStdio
	if c.settings.Type == statefs.HTTP {
		start = startHTTP
	}
	if err := start(c); err != nil {
		return err
	}
	switch {
	case c.settings.Protocol == statefs.Legacy:
		c.era, err = statefs.Legacy, c.initialize()
	case c.settings.Protocol == statefs.Modern:
		c.era, err = statefs.Modern, c.discover(c.sendDiscover(setupPatience))
	default:
		c.era, err = c.probe()
	}
	if h, remote := c.transport.(*httpTransport); remote && err != nil {
		return h.explain(err)
	}
	if err == nil {
		c.greeted()
	}
	return err
}

// probe finds the server's era by trying the modern one first.
func (c *conn) probe() (statefs.Era, error) {
	probe := c.sendDiscover(2 * setupPatience)
	defer probe.Close()
	wait, local := startPatience, c.settings.Type == statefs.Stdio
	if local {
		wait = probePatience
	}
	answer, err := probe.Next(c.ctx, time.Now().Add(wait))
	if answer != nil {
		if modern, err := c.readDiscovery(answer); modern {
			return statefs.Modern, err
		}
	}
	silent := answer == nil && err == nil
	err = c.initialize()
	if silent {
		// A slow start looks like silence. If the answer has come after all,
		// the process has now been spoken to in both eras.
		by := time.Now()
		if err != nil { // a modern server may refuse initialize before it answers the probe
			by = by.Add(probePatience)
		}
		if late, _ := probe.Next(c.ctx, by); late != nil {
			if modern, _ := c.readDiscovery(late); modern {
				return "", startOver(statefs.Modern)
			}
		}
	}
	if err != nil && local { // some exit or hang on a method that they do not know
		return "", startOver(statefs.Legacy)
	}
	return statefs.Legacy, err
}

func (c *conn) sendDiscover(patience time.Duration) *Call {
	return c.callIn(statefs.Modern, Request{Method: "server/discover"}, patience)
}

func (c *conn) discover(call *Call) error {
	result, err := call.result(c.ctx)
	if err != nil {
		return err
	}
	if modern, err := c.readDiscovery(&wire.Message{Result: result}); modern {
		return err
	}
	return fmt.Errorf("it does not speak revision %s; try --protocol auto", wire.Modern)
}

// readDiscovery reports whether an answer to server/discover shows a server
// that is to be spoken to in the modern era, and an error if holm cannot.
func (c *conn) readDiscovery(answer *wire.Message) (modern bool, err error) {
	supported := answer.Result.Get("supportedVersions")
	if answer.ErrorCode() == mcp.CodeUnsupportedProtocolVersion {
		supported = answer.Error.Get("data", "supported")
	} else if supported.Holds(wire.Modern) {
		c.agree(wire.Modern, answer.Result)
		return true, nil
	}
	if supported.Missing() || slices.ContainsFunc(slices.Concat(wire.Legacy, older), supported.Holds) {
		return false, nil
	}
	return true, fmt.Errorf("it speaks only the revisions %.200s, which holm does not", supported)
}

// initialize is the legacy handshake. It never declares roots: one answer would
// replace a shared server's folders for every agent.
func (c *conn) initialize() error {
	var capabilities wire.Object
	for _, input := range c.settings.Input {
		capabilities = append(capabilities, wire.Field(input, wire.Value(`{}`)))
	}
	result, err := c.callIn(statefs.Legacy, Request{Method: "initialize", Params: wire.Object{
		wire.Field("protocolVersion", wire.String(wire.LatestLegacy)),
		wire.Field("capabilities", capabilities.Value()),
		wire.Field("clientInfo", wire.Identity(c.server.host.Version)),
	}}, setupPatience).result(c.ctx)
	if err != nil {
		return err
	}
	revision := result.Get("protocolVersion").Str()
	if !slices.Contains(slices.Concat(wire.Legacy, older), revision) {
		return fmt.Errorf("it speaks revision %.40q, which holm does not", revision)
	}
	c.agree(revision, result)
	initialized := wire.Message{Method: "notifications/initialized"}
	if h, remote := c.transport.(*httpTransport); remote {
		if err := h.tellNow(initialized); err != nil { // or the next request could overtake it
			return fmt.Errorf("%s: %w", initialized.Method, err)
		}
		return nil
	}
	c.transport.tell(initialized)
	return nil
}

// greeted asks a new process or session for the messages that it sends unprompted.
func (c *conn) greeted() {
	if c.era == statefs.Modern {
		c.listenForListChanges()
		return
	}
	if h, remote := c.transport.(*httpTransport); remote {
		h.holdStream()
	}
	if c.offers("logging") {
		// The level is shared, so holm asks for everything and filters for each agent.
		params := wire.Object{wire.Field("level", wire.String("debug"))}
		c.call(Request{Method: "logging/setLevel", Params: params}, probePatience).result(c.ctx)
	}
}
