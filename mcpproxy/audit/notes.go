package audit

import (
	"os"
	"runtime/debug"
)

const (
	// slotSize holds any record.
	slotSize = 8 << 10
	// mappedSlots is how many slots can be written without a system call.
	mappedSlots = 256
)

// A noteFile is a row of slots, each of which holds one line. Whoever writes a
// slot has it to itself, so nothing here takes a lock.
//
// Calls that write one file at the same time queue in the kernel. So a slot that
// has been written whole, and thus has its disk space, is from then on written
// through a shared mapping, which outlives a killed process just as well.
type noteFile struct {
	file   *os.File
	mapped []byte // nil where there is no mapping
	whole  [mappedSlots]bool
}

func (f *noteFile) write(slot int, line []byte) error {
	if slot < mappedSlots && f.whole[slot] && store(f.mapped[slot*slotSize:][:slotSize], line) {
		return nil
	}
	return f.writeThrough(slot, line)
}

// writeThrough writes a whole slot with a system call, which shows whether the disk works.
func (f *noteFile) writeThrough(slot int, line []byte) error {
	_, err := f.file.WriteAt(append(line, make([]byte, slotSize-len(line))...), int64(slot)*slotSize)
	if slot < mappedSlots {
		f.whole[slot] = err == nil && f.mapped != nil
	}
	return err
}

// store reports false if the page is gone, as the file was cut or its disk has
// failed. The slot reads as empty until the last step, so a kill leaves no mix of two lines.
func store(slot, line []byte) (stored bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { stored = recover() == nil }()
	slot[0] = '\n'
	copy(slot[1:], line[1:])
	slot[0] = line[0]
	return
}

// empty drops all slots. None may be in use.
func (f *noteFile) empty() error {
	clear(f.whole[:])
	return f.file.Truncate(0)
}
