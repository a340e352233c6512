package realpath

import "golang.org/x/sys/unix"

// isPlain reports whether the kernel finds path without meeting a link. That is
// one look in place of one for each level. O_PATH opens nothing, so a FIFO or a
// device notices nothing.
func isPlain(path string) bool {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	return err == nil && unix.Close(fd) == nil
}
