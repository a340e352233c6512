// Package upstream connects to MCP servers and keeps them running. Each server
// has one process or session, which all agents share.
//
// A Server supervises a series of conns. A conn matches a transport's messages
// to Calls. Whatever reads from a server only ever queues a message for its
// call, so one slow agent holds up no other.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steerholm/holm/mcpproxy/catalog"
	"github.com/steerholm/holm/mcpproxy/control"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/mcpproxy/oauth"
	"github.com/steerholm/holm/statefs"
)

// startPatience is how long a call waits for a server that is starting.
const startPatience = 10 * time.Second

// A Host is what servers need from the daemon. Its functions must not wait for an agent.
type Host struct {
	Dir     *statefs.Dir
	Budget  *wire.Budget
	Version string
	Logf    func(format string, args ...any)
	// Changed is called after each change in a server's state or catalog.
	Changed func()
	// Updated passes on a notifications/resources/updated.
	Updated func(serverID string, params wire.Object)
	// Logged passes on a log message that belongs to an agent but to none of its calls.
	Logged func(serverID, agentID string, params wire.Object)
}

// Settings are a server's entry, and what follows from the grants on it.
type Settings struct {
	statefs.Server
	// Holders is the ids of the agents with a grant on the server.
	Holders []string
	// Input is the kinds of input that some agent may be asked for, sorted.
	Input []string
}

// A Server is one supervised server.
type Server struct {
	host  *Host
	stop  context.CancelFunc
	ended chan struct{}

	lastTokens *oauth.Keeper // of the latest conn; only the supervisor touches it

	mu    sync.Mutex // held to replace state, never to read it
	state atomic.Pointer[state]

	watchMu sync.Mutex
	watches map[string]*watch // by URI
}

// A state is a server at one moment. It is never changed once it is stored.
type state struct {
	Settings
	phase      control.State
	since      time.Time
	conn       *conn            // set while running
	catalog    *catalog.Catalog // nil if the server has never listed its tools
	err        string           // why it last stopped
	stderr     string
	needsLogin *LoginError
	listErrors [len(catalog.Lists)]string

	interrupt context.CancelCauseFunc // ends the current attempt, or the pause after it
	replaced  chan struct{}
}

// Start starts a server in the background.
func Start(host *Host, settings Settings) *Server {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{host: host, stop: stop, ended: make(chan struct{}), watches: map[string]*watch{}}
	s.state.Store(&state{
		Settings: settings, phase: control.Starting, since: time.Now(), catalog: catalog.Load(host.Dir, settings.Server),
		interrupt: func(error) {}, replaced: make(chan struct{}),
	})
	go s.supervise(ctx)
	return s
}

// Stop ends the server's process or session, and returns when it is gone.
func (s *Server) Stop() {
	s.stop()
	<-s.ended
}

// update replaces the state with a changed copy, unless the attempt that asks
// for it has been interrupted.
func (s *Server) update(attempt context.Context, change func(*state)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if attempt.Err() != nil {
		return
	}
	old := s.state.Load()
	next := *old
	next.replaced = make(chan struct{})
	if change(&next); next.phase != old.phase {
		next.since = time.Now()
	}
	s.state.Store(&next)
	close(old.replaced)
	s.host.Changed()
}

var errRestarted = errors.New("it was restarted")

func (st *state) restart() {
	st.interrupt(errRestarted)
	st.phase, st.conn, st.err, st.stderr, st.needsLogin = control.Starting, nil, "", "", nil
}

// Restart starts the server anew. Calls that come after it go to the new one.
func (s *Server) Restart() { s.update(context.Background(), (*state).restart) }

// Configure applies new settings, and restarts the server if they need that.
func (s *Server) Configure(next Settings) {
	s.update(context.Background(), func(st *state) {
		old := st.Server
		old.Name, old.Timeout, old.Pin = next.Name, next.Timeout, next.Pin
		// A legacy server hears only in the handshake what it may ask for.
		redeclare := !slices.Equal(st.Input, next.Input) && (st.conn == nil || st.conn.era != statefs.Modern)
		if old.Command != next.Command || old.URL != next.URL {
			st.catalog = nil
		}
		if redeclare || !reflect.DeepEqual(old, next.Server) {
			st.restart()
		}
		st.Settings = next
	})
}

// Catalog returns what the server last listed, or nil if it never has.
func (s *Server) Catalog() *catalog.Catalog { return s.state.Load().catalog }

// Unsettled reports whether a newer list is on its way: the first, or one that
// the server has called changed.
func (s *Server) Unsettled(list catalog.List) bool {
	st := s.state.Load()
	return st.catalog == nil && st.phase == control.Starting || st.conn != nil && st.conn.lists[list].stale()
}

// Running reports whether a call would be sent without waiting.
func (s *Server) Running() bool { return s.state.Load().live() }

// Await waits for a server that is starting, and says why it cannot be called.
func (s *Server) Await(ctx context.Context) error {
	_, err := s.running(ctx)
	return err
}

var errNotRunning = errors.New("it is not running")

// Call sends a request to the server, without waiting. If it fails, nothing was sent.
func (s *Server) Call(request Request) (*Call, error) {
	st := s.state.Load()
	if !st.live() {
		return nil, errNotRunning
	}
	return st.conn.call(request, st.Silence()), nil
}

// running returns a state with a live conn, waiting if the server is starting.
func (s *Server) running(ctx context.Context) (*state, error) {
	st := s.state.Load()
	if st.live() {
		return st, nil
	}
	// A remote server may well be back, and asking costs little.
	if st.phase == control.Failed && st.Type == statefs.HTTP && time.Since(st.since) > firstPause {
		s.update(ctx, func(now *state) {
			if now.phase == control.Failed {
				now.interrupt(errRestarted)
				now.phase = control.Starting
			}
		})
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startPatience, errors.New("it is still starting"))
	defer cancel()
	for st = s.state.Load(); !st.live(); st = s.state.Load() {
		if st.phase == control.Failed || st.phase == control.Stopped {
			return nil, s.LoginOr(errNotRunning)
		}
		select {
		case <-st.replaced:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return st, nil
}

func (st *state) live() bool { return st.conn != nil && st.conn.ctx.Err() == nil }

// Status describes the server to its owner.
func (s *Server) Status() control.ServerStatus {
	st := s.state.Load()
	status := control.ServerStatus{State: st.phase, Since: st.since, Error: st.err, Stderr: st.stderr}
	if st.reportLogin(&status); st.conn == nil {
		return status
	}
	status.Revision = st.conn.revision()
	note := func(format string, args ...any) {
		status.NotRelayed = append(status.NotRelayed, fmt.Sprintf(format, args...))
	}
	for list, problem := range st.listErrors {
		if problem != "" {
			note("the latest %s: %s", catalog.Lists[list].Method, problem)
		}
	}
	const untied = "logs and requests for input that the server does not tie to a call"
	if len(st.Holders) > 1 {
		note("%s: %d agents hold grants on it, and any could be meant", untied, len(st.Holders))
	} else if len(st.Holders) == 1 && st.conn.soleAgent() == "" {
		note("%s: it has served another agent since it started; restart it to relay them", untied)
	}
	if len(st.Input) == 0 {
		note("sampling and elicitation: no agent is granted them (grant --input)")
	} else {
		note("requests for input to agents outside the %s era, which the server speaks (--protocol)", st.conn.era)
	}
	note("roots: one agent's answer would change the server for all")
	return status
}
