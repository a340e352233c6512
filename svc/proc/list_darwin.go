package proc

import "golang.org/x/sys/unix"

func listProcesses() (all []relative) {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, info := range infos {
		all = append(all, relative{int(info.Proc.P_pid), int(info.Eproc.Ppid), int(info.Eproc.Pgid)})
	}
	return all
}
