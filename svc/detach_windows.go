package svc

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// startDetached leaves the caller's job, which may end with its terminal, unless the job forbids that.
func startDetached(command func() *exec.Cmd) (cmd *exec.Cmd, err error) {
	for _, breakaway := range []uint32{windows.CREATE_BREAKAWAY_FROM_JOB, 0} {
		cmd = command()
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP | breakaway}
		if err = cmd.Start(); err == nil {
			break
		}
	}
	return cmd, err
}

// LeaveConsole closes the window that a logon task is given. The handle of stderr
// is dropped first, because its number may come to mean another file.
func LeaveConsole() {
	os.Stderr.Close()
	windows.SetStdHandle(windows.STD_ERROR_HANDLE, 0)
	windows.NewLazySystemDLL("kernel32.dll").NewProc("FreeConsole").Call()
}
