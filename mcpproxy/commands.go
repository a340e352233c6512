package mcpproxy

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/steerholm/holm/mcpproxy/audit"
	"github.com/steerholm/holm/mcpproxy/control"
)

// command carries out a request from the CLI.
func (d *daemon) command(request control.Request) (*control.Status, error) {
	switch request.Op {
	case control.Report:
		if d.current.Load().stamp.Stale() {
			d.reload()
		}
	case control.ListApprovals, control.Approve, control.Reject:
		pending, err := d.approvals(request)
		return &control.Status{Approvals: pending}, err
	case control.Reload:
		d.reload()
	case control.Stop:
		d.shutDown()
	case control.Restart:
		d.reload()
		s := d.current.Load().servers[request.Target]
		if s == nil {
			return nil, errors.New("the daemon does not have that server")
		}
		s.link.Restart()
	default:
		return nil, fmt.Errorf("the running daemon, version %s, does not know the request %q; restart it", d.Version, request.Op)
	}
	return d.status(), nil
}

// approvals carries out the owner's answer, if the request holds one, and returns what is still pending.
func (d *daemon) approvals(request control.Request) (pending []control.Approval, err error) {
	if request.Op != control.ListApprovals {
		err = errors.New("no call awaits approval under that id; it may have been answered, cancelled or have expired")
	}
	for _, a := range d.current.Load().agents {
		if err != nil && a.presence.approvals.Decide(request.Target, request.Op == control.Approve) {
			err = nil
		}
		pending = append(pending, a.presence.approvals.Pending()...)
	}
	slices.SortFunc(pending, func(a, b control.Approval) int { return a.Asked.Compare(b.Asked) })
	return pending, err
}

func (d *daemon) status() *control.Status {
	now := d.current.Load()
	program, _ := os.Executable()
	status := &control.Status{
		PID: os.Getpid(), Version: d.Version, URL: d.url, Started: d.started,
		Program: program, RunBy: d.RunBy, Endpoint: d.Endpoint, Address: d.address, Accepted: d.accepted.Load(),
		Certificate: d.leaf, Problems: slices.Clone(now.problems), Servers: map[string]control.ServerStatus{},
	}
	if err := d.log.Ready(); err != nil {
		status.Problems = append(status.Problems, "all calls are refused, because the audit log cannot be written: "+err.Error())
	}
	if warning := audit.ReadDropped(d.Dir).Warning(time.Now()); warning != "" {
		status.Problems = append(status.Problems, warning)
	}
	for id, s := range now.servers {
		status.Servers[id] = s.link.Status()
	}
	return status
}
