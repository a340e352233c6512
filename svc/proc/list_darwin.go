package proc

import "golang.org/x/sys/unix"

func listProcesses() (all []relative) {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, info := range infos {
		pid := int(info.Proc.P_pid)
		session, _ := unix.Getsid(pid)
		all = append(all, relative{pid, int(info.Eproc.Ppid), int(info.Eproc.Pgid), session})
	}
	return all
}
