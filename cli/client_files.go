package cli

import (
	"os"
	"path/filepath"
)

// clientFiles returns where the agents' own config files may be.
func clientFiles() []string {
	home, _ := os.UserHomeDir()
	config, _ := os.UserConfigDir()
	return []string{
		filepath.Join(home, ".claude.json"), filepath.Join(config, "Claude", "claude_desktop_config.json"),
		filepath.Join(home, ".cursor", "mcp.json"), filepath.Join(config, "Code", "User", "mcp.json"),
		filepath.Join(home, ".config", "opencode", "opencode.json"), filepath.Join(home, ".config", "opencode", "opencode.jsonc"),
		filepath.Join(home, ".gemini", "settings.json"), filepath.Join(home, ".codex", "config.toml"),
	}
}
