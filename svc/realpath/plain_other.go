//go:build !linux

package realpath

// isPlain cannot tell here, so each level is looked at.
func isPlain(string) bool { return false }
