//go:build unix

package proc

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience is how long a test waits, and so how long a process outlives a test that fails.
const patience = 20 * time.Second

func init() {
	// A stubborn process says that it is ready, and then only SIGKILL ends it.
	roles["stubborn"] = func([]string) {
		signal.Ignore(syscall.SIGTERM)
		fmt.Print("!")
		time.Sleep(patience + 5*time.Second)
	}
	// A wrapper starts a stubborn child in the way that its arguments say.
	roles["wrapper"] = func(args []string) {
		has := func(word string) bool { return slices.Contains(args, word) }
		if has("late") {
			fmt.Print("!")
			io.Copy(io.Discard, os.Stdin)
		}
		program, _ := os.Executable()
		child := exec.Command(program, "stubborn")
		child.Stdout, child.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: has("setsid"), Setpgid: has("setpgid")}
		child.Start()
		switch {
		case has("crash"):
		case has("late"):
			child.Wait()
		case has("stubborn"):
			signal.Ignore(syscall.SIGTERM)
			child.Wait()
		default:
			io.Copy(io.Discard, os.Stdin)
		}
	}
}

func TestStopEndsTheWholeTree(t *testing.T) {
	dir, program := self(t)
	for _, how := range []string{"plain", "stubborn", "setsid", "late setsid", "crash", "crash setpgid"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			p := start(t, Spec{Command: program + " wrapper " + how, Path: dir})
			must(t, p.Stdout.SetReadDeadline(time.Now().Add(patience)))
			if _, err := p.Stdout.Read(make([]byte, 1)); err != nil {
				t.Error(err)
			}
			if strings.HasPrefix(how, "crash") {
				<-p.Exited
			}
			p.Stop()
			// The pipe ends when the last process that holds it does.
			if _, err := io.ReadAll(p.Stdout); err != nil {
				t.Errorf("a process is left: %v", err)
			}
		})
	}
}
