// Package cli is the control plane: the commands with which the owner adds
// servers and agents, grants access, and reads what happened.
package cli

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/steerholm/holm/cli/internal/flags"
	"github.com/steerholm/holm/statefs"
)

// A command is one thing that holm can be asked to do.
type command struct {
	name     string // one or two words
	operands string // as the help shows them; those in brackets may be left out, and "..." repeats
	summary  string
	details  string
	flags    []flags.Flag
	example  string
	run      func(*invocation) error
}

// A group is commands that the help shows together.
type group struct {
	title    string
	commands []*command
}

func groups() []group {
	return []group{
		{"Servers", append([]*command{addServer, modifyServer, removeServer, restartServer, trustServer, listServers, showServer}, loginCommands...)},
		{"Agents", []*command{addAgent, rotateAgent, removeAgent, listAgents, showAgent}},
		{"Access", []*command{grant, deny, revoke, listAccess, explain, suggest}},
		{"Approvals", []*command{listApprovals, approve, reject}},
		{"Clients", slices.Concat(clientCommands, agentSideCommands)},
		{"Audit log", []*command{showLog, logChanges, logVerify, logConfig, logSet}},
		{"Daemon", append(serviceCommands, serve, status)},
		{"Installation", slices.Concat([]*command{showVersion}, updateCommands, migrateCommands, helpCommands)},
	}
}

func commands() (all []*command) {
	for _, g := range groups() {
		all = append(all, g.commands...)
	}
	return all
}

var (
	helpFlag = flags.Flag{Name: "help", Short: "h", Help: "show this help"}
	jsonFlag = flags.Flag{Name: "json", Help: "print JSON"}
)

// An invocation is one run of a command.
type invocation struct {
	flags.Parsed
	command *command
	dir     *statefs.Dir // nil until it is needed
	changed bool         // the state may differ from what a running daemon has read
	effects []string     // what was done, for the log of changes
}

// Run carries out a command line, and returns the exit code.
func Run(args []string) int { return report(run(args)) }

func run(args []string) error {
	if !utf8.ValidString(strings.Join(args, " ")) {
		return usagef("the command line is not valid UTF-8")
	}
	switch {
	case len(args) > 0 && args[0] == "--version":
		args = slices.Concat([]string{showVersion.name}, args[1:])
	case len(args) > 0 && args[0] == "help":
		args = slices.Concat(args[1:], []string{helpFlag.String()})
	}
	c := findCommand(args)
	if c == nil {
		return noCommand(args)
	}
	parsed, err := c.parse(args)
	switch {
	case err != nil:
		return c.explainFlags(err)
	case parsed.Has(helpFlag.Name):
		c.printHelp()
		return nil
	}
	in := &invocation{Parsed: parsed, command: c}
	if err := in.checkOperands(); err != nil {
		return err
	}
	return in.finish(c.run(in))
}

// findCommand returns the command with the longest name that the words begin
// with. Flags may come even before the name, so each command is tried with its own.
func findCommand(args []string) (found *command) {
	for _, c := range commands() {
		words := plainWords(args)
		if parsed, err := flags.Parse(c.allFlags(), args); err == nil {
			words = parsed.Operands
		}
		name := strings.Fields(c.name)
		if len(words) >= len(name) && slices.Equal(words[:len(name)], name) && (found == nil || len(c.name) > len(found.name)) {
			found = c
		}
	}
	return found
}

func plainWords(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
}

func (c *command) allFlags() []flags.Flag { return append(slices.Clip(c.flags), helpFlag) }

// parse returns the flags, and the operands that follow the command's name.
func (c *command) parse(args []string) (flags.Parsed, error) {
	parsed, err := flags.Parse(c.allFlags(), args)
	if err == nil {
		parsed.Operands = parsed.Operands[len(strings.Fields(c.name)):]
	}
	return parsed, err
}

func (c *command) explainFlags(err error) error {
	hint := "see: holm " + c.name + " --help"
	if unknown, ok := errors.AsType[*flags.UnknownError](err); ok {
		var names []string
		for _, f := range c.allFlags() {
			names = append(names, f.String())
		}
		hint = didYouMean(unknown.Flag, names) + hint
	}
	return usagef("%v", err).withHint("%s", hint)
}

// checkOperands never quotes a stray word: it may be the rest of a secret that lost its quotes.
func (in *invocation) checkOperands() error {
	c := in.command
	wanted := strings.Fields(c.operands)
	required := slices.IndexFunc(wanted, func(w string) bool { return strings.HasPrefix(w, "[") })
	if required < 0 {
		required = len(wanted)
	}
	switch given := len(in.Operands); {
	case given < required:
		return usagef("%s needs %s", c.name, strings.Join(wanted[given:required], " and ")).withHint("for example: %s", c.firstExample())
	case given <= len(wanted) || strings.Contains(c.operands, "..."):
		return nil
	case len(wanted) == 0:
		return usagef("%s takes only flags", c.name).withHint("%ssee: holm %s --help", didYouMean(c.name+" "+in.Operands[0], commandNames(c)), c.name)
	}
	return usagef("%s takes only %s, and got %d more", c.name, c.operands, len(in.Operands)-len(wanted)).
		withHint("quote a value that holds spaces or wildcards, as in: %s", c.firstExample())
}

func commandNames(except *command) (names []string) {
	for _, c := range commands() {
		if c != except {
			names = append(names, c.name)
		}
	}
	return names
}

// noCommand answers a command line that names none, or half of one.
func noCommand(args []string) error {
	words := args
	if i := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") }); i >= 0 {
		words = args[:i] // what follows a flag may be its value, and secret
	}
	wantsHelp := slices.Contains(args, "--help") || slices.Contains(args, "-h")
	if len(words) == 0 && (wantsHelp || len(args) == 0) {
		printOverview(func(*command) bool { return true })
		return nil
	}
	if len(words) == 0 {
		return usagef("no command was given").withHint("see: holm --help")
	}
	begins := func(c *command) bool { return strings.HasPrefix(c.name, words[0]+" ") }
	var choices []string
	for _, c := range commands() {
		if begins(c) {
			choices = append(choices, "holm "+c.name)
		}
	}
	typed := strings.Join(words[:min(2, len(words))], " ")
	suggestion := didYouMean(typed, commandNames(nil))
	switch {
	case choices != nil && wantsHelp && len(words) == 1:
		printOverview(begins)
		return nil
	case choices != nil && len(words) == 1:
		return usagef("%s needs a second word", words[0]).withHint("use %s", strings.Join(choices, " or "))
	case choices != nil:
		return usagef("unknown command %q", typed).withHint("%suse %s", suggestion, strings.Join(choices, " or "))
	case suggestion == "":
		typed = words[0]
		suggestion = didYouMean(typed, commandNames(nil))
	}
	return usagef("unknown command %q", typed).withHint("%ssee: holm --help", suggestion)
}

// number returns a flag's value, which must lie between low and high, or fallback if it was not given.
func (in *invocation) number(f flags.Flag, low, high, fallback int) (int, error) {
	if !in.Has(f.Name) {
		return fallback, nil
	}
	n, err := strconv.Atoi(in.Get(f.Name))
	if err != nil || n < low || n > high {
		return 0, usagef("%v needs a whole number from %d to %d", f, low, high).withHint("for example: %s", in.command.firstExample())
	}
	return n, nil
}
