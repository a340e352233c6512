//go:build unix

package proc

import (
	"os/exec"
	"syscall"
)

// A tree is a process and its descendants. It starts as one process group, in a
// session of its own so that it has no terminal to read or be signalled from.
type tree struct{ groups map[int]bool }

// A relative is another process as the system lists it.
type relative struct{ pid, parent, group, session int }

func startTree(cmd *exec.Cmd) (tree, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return tree{}, err
	}
	return tree{map[int]bool{cmd.Process.Pid: true}}, nil
}

// survey adds the groups that descendants have moved to. It must run while
// their parents live, because an orphan in a session of its own does not say
// whose it was. A session has the number of its first group.
func (t tree) survey() {
	all, members := listProcesses(), map[int]bool{}
	for grew := true; grew; {
		grew = false
		for _, p := range all {
			if !members[p.pid] && p.group > 1 && (t.groups[p.group] || t.groups[p.session] || members[p.parent]) {
				members[p.pid], t.groups[p.group], grew = true, true, true
			}
		}
	}
}

func (t tree) terminate() { t.signal(syscall.SIGTERM) }

func (t tree) kill() { t.signal(syscall.SIGKILL) }

func (t tree) signal(sig syscall.Signal) {
	t.survey()
	for group := range t.groups {
		if syscall.Kill(-group, sig) == syscall.ESRCH {
			delete(t.groups, group) // its number may be reused
		}
	}
}
