// Package terminal tells a terminal from a file, a pipe or the null device.
package terminal

import (
	"os"

	"golang.org/x/sys/windows"
)

// Is reports whether f is a console.
func Is(f *os.File) bool { return windows.GetConsoleMode(windows.Handle(f.Fd()), new(uint32)) == nil }
