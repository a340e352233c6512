package cli

import (
	"fmt"
	"strings"

	"github.com/steerholm/holm/cli/internal/nearest"
)

func printOverview(wanted func(*command) bool) {
	fmt.Println("holm stands between AI agents and MCP servers. An agent can do only what you grant it.")
	for _, g := range groups() {
		var rows [][]string
		for _, c := range g.commands {
			if wanted(c) {
				rows = append(rows, []string{fmt.Sprintf("  %-27s", c.name+" "+c.operands), c.summary})
			}
		}
		if rows != nil {
			printf("\n%s:\n", g.title)
			printTable(rows)
		}
	}
	fmt.Print(`
Example:
  holm add server git --command "uvx mcp-server-git"
  holm add agent my-agent
  holm grant my-agent git --tool git_log
  holm start

For a command's flags: holm COMMAND --help
`)
}

func (c *command) printHelp() {
	fmt.Printf("Usage: %s [flags]\n\n%s.\n", strings.TrimSpace("holm "+c.name+" "+c.operands), strings.ToUpper(c.summary[:1])+c.summary[1:])
	if c.details != "" {
		fmt.Println(c.details)
	}
	fmt.Println("\nFlags:")
	var rows [][]string
	for _, f := range c.allFlags() {
		name, help := strings.TrimSpace(f.String()+" "+f.Value), f.Help
		if f.Short != "" {
			name = "-" + f.Short + ", " + name
		}
		if f.Repeat {
			help += " (repeatable)"
		}
		rows = append(rows, []string{"  " + name, help})
	}
	printTable(rows)
	fmt.Printf("\nExample:\n  %s\n", strings.ReplaceAll(c.example, "\n", "\n  "))
}

func (c *command) firstExample() string {
	first, _, _ := strings.Cut(c.example, "\n")
	return first
}

// didYouMean begins a hint with the choice nearest to a typo. It is empty if none is near.
func didYouMean(typed string, choices []string) string {
	if choice := nearest.Of(typed, choices); choice != "" {
		return fmt.Sprintf("did you mean %q? Otherwise ", choice)
	}
	return ""
}
