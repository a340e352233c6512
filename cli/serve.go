package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/steerholm/holm/cli/internal/flags"
	"github.com/steerholm/holm/mcpproxy"
)

const (
	defaultHost = "127.0.0.1"
	defaultPort = 4767
	startHint   = "start it with: holm serve"
)

var portFlag = flags.Flag{Name: "port", Value: "PORT", Help: fmt.Sprintf("the port to bind (default %d; 0 for any free one)", defaultPort)}

var serve = &command{
	name:    "serve",
	summary: "run the daemon in the foreground",
	details: "It logs to stderr, and stops on Ctrl-C.",
	flags: []flags.Flag{
		{Name: "host", Value: "HOST", Help: "the address to bind (default " + defaultHost + ")"},
		portFlag,
		{Name: "allow-host", Value: "NAME", Repeat: true, Help: "accept this name in Host and Origin, for a reverse proxy"},
	},
	example: "holm serve --port 5000",
	run:     (*invocation).serve,
}

func (in *invocation) serve() error {
	port, err := in.number(portFlag, 0, 65535, defaultPort)
	if err != nil {
		return err
	}
	host := strings.Trim(cmp.Or(in.Get("host"), defaultHost), "[]")
	var allowed []string
	for _, name := range in.All("allow-host") {
		if name == "" || strings.ContainsAny(name, "/*@ ") {
			return usagef("--allow-host needs one host's name, such as holm.example.com")
		}
		allowed = append(allowed, (&url.URL{Host: name}).Hostname())
	}
	if _, err := in.config(); err != nil {
		return err
	}
	ctx, stop := untilInterrupted()
	defer stop()
	// A log that nobody reads any more is no reason to die and leave servers behind.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err = mcpproxy.Serve(ctx, mcpproxy.Options{
		Dir: in.dir, AllowHosts: allowed, Version: version(), Logf: logf,
		Listen: func() (net.Listener, error) { return listen(host, port) },
	})
	if err == nil {
		logf("stopped")
	}
	return err
}

func logf(format string, args ...any) {
	notef("%s %s", time.Now().Format(time.DateTime), fmt.Sprintf(format, args...))
}

func listen(host string, port int) (net.Listener, error) {
	network, address := "tcp", net.JoinHostPort(host, strconv.Itoa(port))
	if ip, _ := netip.ParseAddr(host); ip.Is4() {
		network = "tcp4" // or 0.0.0.0 would bind IPv6 too
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, failf("cannot listen on %s: %v", address, cmp.Or(errors.Unwrap(err), err)).
			withHint("if the port is in use, stop what holds it, or choose another with --port")
	}
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		warnf("%s is not a loopback address: the endpoint and its tools are exposed to your network, and access keys "+
			"cross it over plain HTTP. Do this only on a trusted network, and preferably behind a TLS reverse proxy.", host)
	}
	return listener, nil
}

// untilInterrupted returns a context that ends when the process is asked to.
func untilInterrupted() (context.Context, context.CancelFunc) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	return signal.NotifyContext(context.Background(), signals...)
}
