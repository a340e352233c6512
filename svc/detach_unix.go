//go:build unix

package svc

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func startDetached(command func() *exec.Cmd) (*exec.Cmd, error) {
	// Go's own descriptors close on exec, but not those that a shell passed in.
	if dir, err := os.Open("/dev/fd"); err == nil {
		names, _ := dir.Readdirnames(0)
		dir.Close()
		for _, name := range names {
			if fd, _ := strconv.Atoi(name); fd > syscall.Stderr {
				syscall.CloseOnExec(fd)
			}
		}
	}
	cmd := command()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd, cmd.Start()
}

// LeaveConsole has nothing to do: only Windows gives a service a window.
func LeaveConsole() {}
