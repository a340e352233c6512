package cli

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"github.com/steerholm/holm/cli/internal/flags"
	"github.com/steerholm/holm/svc/terminal"
)

var yesFlag = flags.Flag{Name: "yes", Short: "y", Help: "do not ask first"}

func isTerminal() bool { return terminal.Is(os.Stdin) }

func prompt(question string) { fmt.Fprint(os.Stderr, clean(question), " ") }

// typedLines yields what is typed, a line at a time.
func typedLines() <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for in := bufio.NewScanner(os.Stdin); in.Scan(); {
			lines <- strings.ToLower(strings.TrimSpace(in.Text()))
		}
	}()
	return lines
}

func isYes(line string) bool { return line == "y" || line == "yes" }

func isNo(line string) bool { return line == "n" || line == "no" }

// confirm returns nil if the owner has said yes, with --yes or on a terminal.
func (in *invocation) confirm(question string) error {
	if in.Has(yesFlag.Name) {
		return nil
	}
	if !isTerminal() {
		return failf("nothing was changed, as there is no terminal to ask on").withHint("to go ahead, add --yes")
	}
	if prompt(question + " [y/N]"); !isYes(<-typedLines()) {
		return failf("nothing was changed")
	}
	return nil
}
