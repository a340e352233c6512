package policy

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/steerholm/holm/glob"
)

// maxPathSize is the longest path on any of the systems. Longer text is not looked at.
const maxPathSize = 32 << 10

// A Guard keeps a local server from being pointed into the state directory,
// whatever is granted. It prevents accidents, and is no sandbox: a server can
// be led there in ways that no argument spells, such as by a shell command.
type Guard struct {
	// StateDirs is the state directory, as it is named and with its links followed.
	StateDirs []string
	Home      string
	WorkDir   string // of the server, with its links followed
	// Follow returns where a path leads from a directory that holds no links.
	Follow func(from, path string) string
}

// Check returns the name of an argument that is a path into the state directory.
func (g *Guard) Check(args Arguments) (name string, found bool) {
	for name, text := range Texts(args, maxPathSize) {
		if g.Covers(text) {
			return name, true
		}
	}
	return "", false
}

// Covers reports whether a server could read text as a path into the state directory.
func (g *Guard) Covers(text string) bool {
	path := strings.TrimSpace(text)
	if len(path) > len("file:") && strings.EqualFold(path[:len("file:")], "file:") {
		path = filePath(path[len("file:"):])
	}
	// A C string ends at a NUL. A server that cleans the path first may be rid of it by then.
	before, _, cut := strings.Cut(path, "\x00")
	return g.leadsIn(path) || cut && g.leadsIn(before)
}

func (g *Guard) leadsIn(path string) bool {
	if rest, found := strings.CutPrefix(path, "~"); found && (rest == "" || rooted(rest)) {
		path = g.Home + rest
	}
	if path == "" {
		return false
	}
	if g.isProse(path) { // which is not worth a look at the disk
		return g.holds(g.WorkDir)
	}
	// The system takes ".." after following a link. Many servers take it before.
	return g.holds(g.Follow(g.WorkDir, path)) || strings.Contains(path, "..") && g.holds(g.Follow(g.WorkDir, filepath.Clean(path)))
}

func (g *Guard) isProse(text string) bool {
	return strings.Contains(text, " ") && !strings.ContainsAny(text, `/\`) &&
		!slices.ContainsFunc(g.StateDirs, func(dir string) bool { return strings.EqualFold(filepath.Base(dir), text) })
}

// filePath returns the path in what follows "file:".
func filePath(rest string) string {
	if host, found := strings.CutPrefix(rest, "//"); found {
		_, path, _ := strings.Cut(host, "/")
		rest = "/" + path
	}
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	if rest = glob.Unescape(rest); strings.HasPrefix(rest, "/") && filepath.VolumeName(rest[1:]) != "" {
		return rest[1:] // file:///C:/…
	}
	return rest
}

func (g *Guard) holds(path string) bool {
	if path == "" { // it could lead anywhere
		return true
	}
	for _, dir := range g.StateDirs {
		if len(path) < len(dir) || len(path) > len(dir) && !rooted(path[len(dir):]) {
			continue
		}
		if start := path[:len(dir)]; start == dir || runtime.GOOS != "linux" && strings.EqualFold(start, dir) {
			return true
		}
	}
	return false
}
