package cli

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/steerholm/holm/cli/internal/flags"
	"github.com/steerholm/holm/glob"
	"github.com/steerholm/holm/mcpproxy/bridge"
	"github.com/steerholm/holm/mcpproxy/catalog"
	"github.com/steerholm/holm/statefs"
)

// The scripts know no command: each asks holm, and inserts what it gets as
// text. Servers choose their tools' names, so none may be evaluated. That rules
// out bash's compgen -W.
var completionScripts = map[string]string{
	"bash": `_holm() {
  local words word found
  read -a words <<<"${COMP_LINE:0:COMP_POINT}." # the dot keeps an empty last word
  word=${words[${#words[@]}-1]%.}
  COMPREPLY=()
  while IFS= read -r found; do
    [[ $word == *[=:]* ]] && found=${found:${#word}-${#2}} # bash replaces only what follows = or :
    printf -v found %q "$found"
    COMPREPLY+=("$found")
  done < <(command holm completion bash --words -- "${words[@]:1:${#words[@]}-2}" "$word" 2>/dev/null)
}
complete -o default -F _holm holm
`,
	"zsh": `#compdef holm
_holm() {
  local -a found
  found=(${(f)"$(command holm completion zsh --words -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})
  compadd -a found || _files
}
if [[ $funcstack[1] == _holm ]]; then _holm; else compdef _holm holm; fi
`,
	"fish": `function __holm_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct | string unescape)
    set -l found (command holm completion fish --words -- $words[2..] "$word" 2>/dev/null)
    string join -- \n $found; or set -q found[1]; or __fish_complete_path "$word"
end
complete -c holm -f -a '(__holm_complete)'
`,
}

var completion = &command{
	name: "completion", operands: "SHELL [WORD...]",
	summary: "print the completion script for bash, zsh or fish",
	flags:   []flags.Flag{{Name: "words", Help: "for the script: list what the last WORD can become"}},
	example: "eval \"$(holm completion bash)\"\neval \"$(holm completion zsh)\"\nholm completion fish | source",
}

// The command reads the table that it is in, which an initializer may not.
func init() { completion.run = (*invocation).complete }

func (in *invocation) complete() error {
	script, words := completionScripts[in.Operands[0]], in.Operands[1:]
	switch {
	case script == "" || in.Has("words") != (len(words) > 0):
		return usagef("completion takes bash, zsh or fish").withHint("for example: %s", in.command.firstExample())
	case len(words) == 0:
		fmt.Print(script)
		return nil
	}
	typed := words[len(words)-1]
	for _, word := range slices.Compact(slices.Sorted(slices.Values(in.candidates(words[:len(words)-1], typed)))) {
		if strings.HasPrefix(word, typed) && word != "" && clean(word) == word {
			printf("%s\n", word)
		}
	}
	return nil
}

// candidates returns what can follow the words, going by the command table and its placeholders.
func (in *invocation) candidates(before []string, typed string) (found []string) {
	if len(before) > 0 && before[0] == "help" {
		before = before[1:]
	}
	for _, c := range commands() {
		if name := strings.Fields(c.name); len(name) > len(before) && slices.Equal(name[:len(before)], before) {
			found = append(found, name[len(before)])
		}
	}
	c := findCommand(before)
	if c == nil {
		return found
	}
	parsed, err := c.parse(before)
	flag, lead := before[len(before)-1], ""
	if err != nil { // the last word may be a flag that awaits its value
		if parsed, err = c.parse(slices.Concat(before, []string{""})); err != nil {
			return nil
		}
	} else if name, _, attached := strings.Cut(typed, "="); attached {
		flag, lead = name, name+"="
	} else if strings.HasPrefix(typed, "-") {
		for _, f := range c.allFlags() {
			found = append(found, f.String())
		}
		return found
	} else {
		return append(found, in.values(c, c.placeholder(len(parsed.Operands)), parsed)...)
	}
	for _, f := range c.flags {
		if f.String() == flag {
			for _, value := range in.flagValues(c, f, parsed) {
				found = append(found, lead+value)
			}
		}
	}
	return found
}

// placeholder returns what an operand stands for. NAME is an agent in "show agent", but a new one in "add agent".
func (c *command) placeholder(operand int) string {
	operands := strings.Fields(c.operands)
	if operand >= len(operands) {
		return ""
	}
	if verb, noun, _ := strings.Cut(c.name, " "); operands[operand] == "NAME" && verb != "add" {
		return strings.ToUpper(noun)
	}
	return strings.Trim(operands[operand], "[].")
}

func (in *invocation) flagValues(c *command, f flags.Flag, parsed flags.Parsed) []string {
	switch f.Name {
	case "agent":
		return in.values(c, "AGENT", parsed)
	case toolFlag.Name: // a pattern, in which a tool named * must not stand for all
		tools := in.values(c, "TOOL", parsed)
		for i, tool := range tools {
			tools[i] = glob.Quote(tool)
		}
		return tools
	}
	return in.values(c, f.Value, parsed)
}

func (in *invocation) values(c *command, placeholder string, parsed flags.Parsed) (names []string) {
	switch placeholder {
	case "SHELL":
		return slices.Collect(maps.Keys(completionScripts))
	case "CLIENT":
		return clientNames()
	case "AGENT":
		names = slices.Collect(maps.Keys(in.peek().Agents))
	case "SERVER":
		names = slices.Collect(maps.Keys(in.peek().Servers))
	case "TOOL":
		for _, s := range in.serversMeant(c, parsed) {
			if known := catalog.Load(in.dir, s); known != nil {
				for _, tool := range known.Items[catalog.Tools] {
					names = append(names, tool.Name)
				}
			}
		}
	}
	// A leading "-" would make a flag, and shells leave a leading "~" or "=" to be expanded.
	return slices.DeleteFunc(names, func(name string) bool { return strings.IndexAny(name, "-~=") == 0 })
}

// serversMeant returns the server among the operands, or else those of the agent whose key is in the environment.
func (in *invocation) serversMeant(c *command, parsed flags.Parsed) []statefs.Server {
	config := in.peek()
	if i := slices.Index(strings.Fields(c.operands), "SERVER"); i >= 0 && i < len(parsed.Operands) {
		if s, ok := config.Server(parsed.Operands[i]); ok {
			return []statefs.Server{s}
		}
	} else if a, ok := agentWithKey(config, os.Getenv(bridge.KeyVariable)); ok && i < 0 {
		p, err := in.dir.Policy(a.ID)
		return slices.DeleteFunc(config.SortedServers(), func(s statefs.Server) bool { return err != nil || len(p.Permissions[s.ID]) == 0 })
	}
	return nil
}

// peek returns the config, or an empty one. It creates nothing, and takes no lock.
func (in *invocation) peek() *statefs.Config {
	location, _ := statefs.Location()
	if _, err := os.Stat(location); err == nil && in.dir == nil {
		in.dir, _ = openForService()
	}
	if in.dir != nil {
		if config, err := in.dir.Config(); err == nil {
			return config
		}
	}
	return &statefs.Config{}
}
