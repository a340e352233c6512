package proc

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func listProcesses() (all []relative) {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, info := range infos {
		pid := int(info.Proc.P_pid)
		session, _ := unix.Getsid(pid)
		all = append(all, relative{pid, int(info.Eproc.Ppid), int(info.Eproc.Pgid), session})
	}
	return all
}

// Conceal keeps debuggers from attaching to this process.
func Conceal() error { return unix.PtraceDenyAttach() }

func ownProgram() (string, error) { return os.Executable() }

// adoptOrphans has no counterpart here.
func adoptOrphans() {}

func serverAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func confineAndExec(order) error { return errNoSandbox }
