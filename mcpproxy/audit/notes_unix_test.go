//go:build unix

package audit

import (
	"bytes"
	"os"
	"testing"
)

// A page that is gone stops the copy half way, as a kill would.
func TestAHalfWrittenNoteReadsAsEmpty(t *testing.T) {
	notes := open(t, keepFive).flights.notes
	page := os.Getpagesize()
	_, err := notes.file.WriteAt(bytes.Repeat([]byte("{"), page), 0)
	must(t, err)
	slot := notes.mapped[page-1000:][:slotSize]
	if stored := store(slot, bytes.Repeat([]byte("{"), 2000)); stored || slot[0] != '\n' {
		t.Errorf("stored is %v, and the slot begins with %q", stored, slot[0])
	}
}
