package mcpproxy

import (
	"os"
	"slices"

	"github.com/steerholm/holm/mcpproxy/control"
)

func (d *daemon) status() *control.Status {
	now := d.current.Load()
	status := &control.Status{
		PID: os.Getpid(), Version: d.Version, URL: d.url, Started: d.started,
		Problems: slices.Clone(now.problems), Servers: map[string]control.ServerStatus{},
	}
	if err := d.log.Ready(); err != nil {
		status.Problems = append(status.Problems, "all calls are refused, because the audit log cannot be written: "+err.Error())
	}
	for id, s := range now.servers {
		status.Servers[id] = s.link.Status()
	}
	return status
}
