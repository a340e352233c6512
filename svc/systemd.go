package svc

import (
	"fmt"
	"path/filepath"
	"strings"
)

func systemd(configDir string) *Manager {
	const unit = "steerholm.service"
	return &Manager{
		Name: "systemd", File: filepath.Join(configDir, "systemd", "user", unit), define: systemdUnit,
		tool:    "systemctl",
		probe:   []string{"--user", "show-environment"}, // enable succeeds even with no manager
		reload:  []string{"--user", "daemon-reload"},
		enable:  []string{"--user", "enable", unit},
		start:   []string{"--user", "start", unit},
		stop:    []string{"--user", "stop", unit},
		disable: []string{"--user", "disable", unit},
	}
}

// The unit has no sandbox settings, because servers would inherit them.
// KillMode=mixed lets the daemon end its servers itself, and OOMPolicy=continue
// keeps one greedy server from stopping all.
const unitFormat = `# Written by "holm start". Put changes in a drop-in: systemctl --user edit steerholm
[Unit]
Description=Steerholm
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart=%s
Environment=%s
Restart=on-failure
RestartSec=5
TimeoutStopSec=20
KillMode=mixed
OOMPolicy=continue

[Install]
WantedBy=default.target
`

func systemdUnit(words []string, path string) ([]byte, error) {
	// systemd refuses these in a program's path however they are quoted, but not in an argument.
	if strings.ContainsAny(words[0], `'"\`) {
		words = append([]string{"/bin/sh", "-c", `exec "$0" "$@"`}, words...)
	}
	line := unitWord(words[0])
	for _, word := range words[1:] {
		line += " " + unitWord(strings.ReplaceAll(word, "$", "$$")) // variables are expanded only in arguments
	}
	return fmt.Appendf(nil, unitFormat, line, unitWord("PATH="+path)), nil
}

func unitWord(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(text) + `"`
}
