//go:build unix

package proc

import "syscall"

// TryWrite writes as much to the process's input as it takes without waiting.
// No other write may be under way.
func (p *Process) TryWrite(b []byte) (n int) {
	if pipe, err := p.Stdin.SyscallConn(); err == nil {
		pipe.Write(func(fd uintptr) bool {
			n, _ = syscall.Write(int(fd), b)
			return true
		})
	}
	return max(n, 0)
}
