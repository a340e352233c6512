package audit

import "os"

// newNoteFile maps nothing, since Windows cannot shorten a file that is mapped.
func newNoteFile(f *os.File) *noteFile { return &noteFile{file: f} }

func (f *noteFile) close() error { return f.file.Close() }
