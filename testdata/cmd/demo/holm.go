package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// A holm is the program under demonstration, and its state directory.
type holm struct{ program, state string }

func (h holm) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, h.program, args...)
	cmd.Env = append(os.Environ(), "STEERHOLM_CONFIG_DIR="+h.state)
	return cmd
}

// output runs a command out of sight.
func (h holm) output(ctx context.Context, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := h.command(ctx, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", commandLine(args), err, &stderr)
	}
	return out, nil
}

// show runs a command as if it had been typed.
func (h holm) show(ctx context.Context, args ...string) error {
	fmt.Println("$", commandLine(args))
	out, err := h.output(ctx, args...)
	os.Stdout.Write(out)
	return err
}

// serve returns once the daemon listens. stop returns once it and its servers are gone.
func (h holm) serve() (stop func(), err error) {
	args := []string{"serve", "--port", "0"}
	fmt.Println("$", commandLine(args), "&")
	cmd := h.command(context.Background(), args...)
	pipe, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	stop = func() {
		if cmd.Process.Signal(syscall.SIGTERM) != nil { // Windows has no such signal
			cmd.Process.Kill()
		}
		cmd.Wait()
	}
	log := bufio.NewReader(pipe)
	first, _ := log.ReadString('\n')
	if !strings.Contains(first, "listening on") {
		stop()
		return nil, fmt.Errorf("the daemon did not start: %s", strings.TrimSpace(first))
	}
	fmt.Print(first)
	go io.Copy(io.Discard, log)
	return stop, nil
}

func commandLine(args []string) string {
	line := "holm"
	for _, arg := range args {
		line += " " + quote(arg)
	}
	return line
}

// quote makes text one word, for a shell or for --command.
func quote(text string) string {
	if !strings.ContainsAny(text, ` '"\*?[$&;()`) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
