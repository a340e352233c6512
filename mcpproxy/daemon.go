// Package mcpproxy is the daemon: the /mcp endpoint through which agents reach
// servers, under policy and on the record.
//
// To follow a call, read endpoint.go (authenticate), exchange.go and request.go
// (parse once), and call.go (resolve the name, decide, forward, record).
package mcpproxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steerholm/holm/mcpproxy/audit"
	"github.com/steerholm/holm/mcpproxy/control"
	"github.com/steerholm/holm/mcpproxy/internal/upstream"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/statefs"
	"github.com/steerholm/holm/svc/proc"
)

const (
	// budgetSize bounds the large messages that are held at one time. One agent, or one server, may have half.
	budgetSize  = 256 << 20
	gcPercent   = 300
	memoryLimit = 200 << 20 // a soft one
	// pollEvery is how often the daemon looks for changes made in an editor.
	pollEvery = time.Second
	// drainTime is how long calls in flight have to finish at shutdown.
	drainTime = 2 * time.Second
)

// Options say how to run a daemon.
type Options struct {
	Dir *statefs.Dir
	statefs.Endpoint
	// Listen opens the endpoint's socket. It is called once the state directory is this daemon's.
	Listen  func() (net.Listener, error)
	Version string
	RunBy   string
	// Logf takes a line for the owner. It may hold text from servers.
	Logf func(format string, args ...any)
}

type daemon struct {
	Options
	url         string
	address     string
	leaf        []byte // its TLS certificate
	accepted    atomic.Int64
	loopback    bool // the endpoint is bound to a loopback address
	started     time.Time
	closing     context.Context // ends when shutdown begins
	shutDown    context.CancelFunc
	log         *audit.Log
	signer      signer
	host        upstream.Host
	connections connections
	pace        pace

	// Calls read these without a lock.
	current atomic.Pointer[snapshot]
	changed atomic.Pointer[chan struct{}] // closed, and replaced, when a snapshot or a server changes

	reloading sync.Mutex
	stopping  sync.WaitGroup // of servers that were removed
}

// Serve runs a daemon until the context ends, and returns when its servers are gone.
func Serve(ctx context.Context, options Options) error {
	// The heap is a few MiB, so collecting less often costs little. Large messages meet the limit instead.
	debug.SetGCPercent(gcPercent)
	debug.SetMemoryLimit(memoryLimit)
	if err := proc.Conceal(); err != nil {
		return fmt.Errorf("cannot hide the daemon's memory from other processes: %w", err)
	}
	certificate, err := LoadCertificate(options.Endpoint)
	if err != nil {
		return err
	}
	commands, err := control.Listen(options.Dir)
	if err != nil {
		return err
	}
	defer commands.Close()
	config, err := options.Dir.Config()
	if err != nil {
		return err
	}
	secret, err := options.Dir.SessionSecret()
	if err != nil {
		return err
	}
	listener, err := options.Listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	auditLog, err := audit.Open(options.Dir, config.Audit)
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	d := &daemon{Options: options, started: time.Now(), closing: ctx, shutDown: stop, log: auditLog, signer: secret}
	d.locate(listener.Addr(), certificate)
	if certificate != nil {
		d.leaf = certificate.Certificate[0]
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*certificate}, MinVersion: tls.VersionTLS12})
	}
	d.host = upstream.Host{
		Dir: d.Dir, Budget: wire.NewBudget(budgetSize, nil), Version: d.Version, Logf: d.Logf,
		Changed: d.announce, Updated: d.resourceUpdated, Logged: d.serverLogged,
	}
	d.changed.Store(new(make(chan struct{})))
	d.current.Store(&snapshot{retention: config.Audit})
	d.Logf("listening on %s", d.url)
	d.reload()
	commands.Serve(d.command)

	err = d.serveAgents(listener)
	d.stopServers()
	d.Logf("stopped")
	return errors.Join(err, auditLog.Close())
}

// serveAgents returns when the daemon is closing and every call has been recorded.
func (d *daemon) serveAgents(listener net.Listener) error {
	d.connections.all = map[net.Conn]*connection{}
	server := &http.Server{
		Handler:                      d,
		MaxHeaderBytes:               maxHeaderSize,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     log.New(logWriter(d.Logf), "", 0),
		ConnState:                    d.connections.changed,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			d.accepted.Add(1)
			return d.connections.accept(ctx, conn)
		},
	}
	server.RegisterOnShutdown(d.connections.dismissStrangers)
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		d.shutDown()
	}()
	d.maintain()

	drain := func(limit time.Duration) {
		ctx, cancel := context.WithTimeout(context.Background(), limit)
		defer cancel()
		server.Shutdown(ctx)
	}
	drain(drainTime)
	for _, a := range d.current.Load().agents {
		a.presence.end(errShutdown)
	}
	drain(drainTime / 4)
	server.Close()
	err := <-served
	d.connections.open.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

type logWriter func(format string, args ...any)

func (logf logWriter) Write(line []byte) (int, error) {
	logf("%s", line)
	return len(line), nil
}

// maintain does the daemon's chores until it is closing.
func (d *daemon) maintain() {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			if d.current.Load().edited(now) {
				d.reload()
			}
			d.connections.countDown()
			d.log.Maintain(d.current.Load().retention, now)
		case <-d.closing.Done():
			return
		}
	}
}

// announce wakes whatever waits for a change.
func (d *daemon) announce() { close(*d.changed.Swap(new(make(chan struct{})))) }
