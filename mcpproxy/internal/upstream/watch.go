package upstream

import (
	"context"
	"errors"
	"time"

	"github.com/steerholm/holm/mcpproxy/catalog"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/statefs"
)

// Watch subscribes to a resource for an agent, until release is called. The
// server sees one subscription however many agents want it, and sees it again
// after a restart.
func (s *Server) Watch(agentID, uri string) (release func(), err error) {
	st := s.state.Load()
	if !st.live() {
		return nil, errNotRunning
	}
	c := st.conn
	c.mu.Lock()
	c.serving(agentID)
	c.mu.Unlock()

	s.watchMu.Lock()
	defer s.watchMu.Unlock()
	if err := c.watch(uri); err != nil {
		return nil, err
	}
	s.watches[uri]++
	return func() { go s.unwatch(uri) }, nil
}

func (s *Server) unwatch(uri string) {
	s.watchMu.Lock()
	defer s.watchMu.Unlock()
	if s.watches[uri]--; s.watches[uri] > 0 {
		return
	}
	delete(s.watches, uri)
	if c := s.state.Load().conn; c != nil && c.watched[uri] != nil {
		c.watched[uri]()
		delete(c.watched, uri)
	}
}

// restoreWatches tells a new process or session of the subscriptions that agents hold.
func (c *conn) restoreWatches() {
	c.server.watchMu.Lock()
	defer c.server.watchMu.Unlock()
	if c.era == statefs.Legacy {
		clear(c.watched)
	}
	for uri := range c.server.watches {
		c.watch(uri)
	}
}

// watch subscribes unless this conn has already. The caller holds watchMu.
func (c *conn) watch(uri string) (err error) {
	if c.watched[uri] != nil {
		return nil
	}
	var end func()
	if c.era == statefs.Modern {
		end, err = c.listen(wire.Object{wire.Field("resourceSubscriptions", wire.Strings(uri))}, func() {})
	} else {
		params := wire.Object{wire.Field("uri", wire.String(uri))}
		_, err = c.call(Request{Method: "resources/subscribe", Params: params}, startPatience).result(c.ctx)
		end = func() { c.call(Request{Method: "resources/unsubscribe", Params: params}, startPatience).result(c.ctx) }
	}
	if err == nil {
		c.watched[uri] = end
	}
	return err
}

func (c *conn) listenForListChanges() {
	var filter wire.Object
	for _, spelling := range catalog.Lists {
		if c.offers(spelling.Capability, "listChanged") {
			filter = filter.With(spelling.Capability+"ListChanged", wire.Value("true"))
		}
	}
	if filter != nil {
		c.listen(filter, c.markAllStale)
	}
}

// listen holds a subscriptions/listen open on a modern server until end is
// called. resumed is called after each gap, in which something may have been missed.
func (c *conn) listen(filter wire.Object, resumed func()) (end func(), err error) {
	ctx, end := context.WithCancel(c.ctx)
	call, err := c.openListen(ctx, filter)
	if err != nil {
		end()
		return nil, err
	}
	c.background(func() {
		for pause := firstPause; ; pause = longer(pause) {
			if opened := time.Now(); call != nil {
				if call.result(ctx); time.Since(opened) > longestPause {
					pause = firstPause
				}
			}
			if !sleep(ctx, pause) {
				return
			}
			if call, _ = c.openListen(ctx, filter); call != nil {
				resumed()
			}
		}
	})
	return end, nil
}

// openListen returns once the server has acknowledged the subscription, or has
// taken so long that it is better to assume so.
func (c *conn) openListen(ctx context.Context, filter wire.Object) (*Call, error) {
	call := c.call(Request{Method: "subscriptions/listen", Params: wire.Object{wire.Field("notifications", filter.Value())}}, forever)
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	m, err := call.await(ctx, "notifications/subscriptions/acknowledged")
	if err == nil && m.Method == "" {
		err = errors.New("it ended the subscription at once")
	}
	if err != nil && err != context.DeadlineExceeded {
		call.Close()
		return nil, err
	}
	return call, nil
}
