// Demo shows holm at work: the real CLI and daemon on a scratch state
// directory, between the SDK's client and a small server. It fails if anything
// turns out otherwise than it says.
//
//	go run ./testdata/cmd/demo ./holm
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

// serverFlag makes this program the demo's MCP server.
const serverFlag = "--server"

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: demo HOLM")
		os.Exit(2)
	}
	// With SIGPIPE caught, "make demo | head" cleans up too.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	var err error
	if os.Args[1] == serverFlag {
		err = serveFiles(ctx)
	} else {
		err = run(ctx, os.Args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, program string) error {
	scratch, err := os.MkdirTemp("", "holm-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if program, err = filepath.Abs(program); err != nil {
		return err
	}
	h := holm{program: program, state: filepath.Join(scratch, "state")}

	fmt.Println("# Start the daemon, on a free port and a scratch state directory.")
	stopDaemon, err := h.serve()
	if err != nil {
		return err
	}
	defer stopDaemon()

	t := tour{holm: h, project: filepath.Join(scratch, "project")}
	for _, step := range []func(context.Context) error{t.writeFiles, t.grant, t.call, t.showLog} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if isTerminal(os.Stdin) && isTerminal(os.Stdout) {
		return t.invite(ctx)
	}
	return nil
}

func isTerminal(f *os.File) bool {
	info, err := f.Stat()
	null, _ := os.Stat(os.DevNull)
	return err == nil && info.Mode()&os.ModeCharDevice != 0 && !os.SameFile(info, null)
}
