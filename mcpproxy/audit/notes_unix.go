//go:build unix

package audit

import (
	"os"

	"golang.org/x/sys/unix"
)

func newNoteFile(f *os.File) *noteFile {
	mapped, _ := unix.Mmap(int(f.Fd()), 0, mappedSlots*slotSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return &noteFile{file: f, mapped: mapped}
}

func (f *noteFile) close() error {
	unix.Munmap(f.mapped)
	return f.file.Close()
}
