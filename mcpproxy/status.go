package mcpproxy

import (
	"os"
	"slices"
	"time"

	"github.com/steerholm/holm/mcpproxy/audit"
	"github.com/steerholm/holm/mcpproxy/control"
)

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
