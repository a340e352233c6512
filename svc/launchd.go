package svc

import (
	"encoding/xml"
	"fmt"
	"path/filepath"
	"strings"
)

const launchdLabel = "ai.steerholm.daemon"

func launchd(home string, uid int) *Manager {
	file := filepath.Join(home, "Library", "LaunchAgents", launchdLabel+".plist")
	domain := fmt.Sprint("gui/", uid)
	service := domain + "/" + launchdLabel
	return &Manager{
		Name: "launchd", File: file, define: launchdPlist,
		tool:   "launchctl",
		probe:  []string{"print", domain}, // there is none without a desktop login
		enable: []string{"enable", service},
		start:  []string{"bootstrap", domain, file},
		nudge:  []string{"kickstart", service},
		loaded: []string{"print", service},
		stop:   []string{"bootout", service},
		// bootstrap fails until launchd has finished an earlier bootout.
		startRetries: 20,
	}
}

// Without ProcessType, launchd throttles the CPU and I/O of the daemon and its servers.
const plistFormat = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>%s</string>
  <key>ProgramArguments</key><array>%s</array>
  <key>EnvironmentVariables</key><dict><key>PATH</key><string>%s</string></dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ExitTimeOut</key><integer>20</integer>
  <key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
`

func launchdPlist(words []string, path string) ([]byte, error) {
	arguments := ""
	for _, word := range words {
		arguments += "<string>" + xmlText(word) + "</string>"
	}
	return fmt.Appendf(nil, plistFormat, launchdLabel, arguments, xmlText(path)), nil
}

func xmlText(text string) string {
	var escaped strings.Builder
	xml.EscapeText(&escaped, []byte(text))
	return escaped.String()
}
