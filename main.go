// Command holm is Steerholm: a per-user daemon between AI agents and MCP
// servers, and the CLI with which its owner governs it.
package main

import (
	"os"

	"github.com/steerholm/holm/cli"
)

func main() { os.Exit(cli.Run(os.Args[1:])) }
