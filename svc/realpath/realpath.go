// Package realpath finds where a path leads once its symbolic links are
// followed, also when the file, or a link's target, does not exist yet.
package realpath

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxLinks is Linux's own limit for one path.
const maxLinks = 40

var (
	errRelative   = errors.New("the path is not absolute")
	errPerProcess = errors.New("the path holds a link that leads to another place for each process")
	errLoop       = errors.New("the path holds too many links")
	errLookalike  = errors.New("a name in the path does not exist, and a server could take it for one that leads through a link")
)

// Resolve returns the absolute path that holds no links and names the same
// place as path. It fails rather than guess.
func Resolve(path string) (string, error) {
	if !filepath.IsAbs(path) {
		return "", errRelative
	}
	real, err := walk("", path, true)
	if last := path[len(path)-1]; err == nil && os.IsPathSeparator(last) && !os.IsPathSeparator(real[len(real)-1]) {
		real += string(last)
	}
	return real, err
}

// Guess returns where path leads from the directory from, which holds no links.
// What cannot be looked at is taken not to exist, and "" means that the path could
// lead anywhere. It is for finding what to refuse, never what to allow.
func Guess(from, path string) string {
	real, _ := walk(from, path, false)
	return real
}

func walk(from, path string, strict bool) (string, error) {
	if filepath.IsAbs(path) && isPlain(path) {
		return filepath.Clean(path), nil
	}
	at, todo := follow(from, path, nil)
	var missing []string // below at
	for links := 0; len(todo) > 0; {
		name := todo[0]
		todo = todo[1:]
		switch {
		case name == ".." && len(missing) > 0:
			missing = missing[:len(missing)-1]
		case name == "..":
			at = filepath.Dir(at)
		case len(missing) > 0:
			missing = append(missing, name)
		default:
			next := filepath.Join(at, name)
			target, err := linkTarget(next)
			switch {
			case err != nil && !strict:
				missing = append(missing, name)
			case errors.Is(err, fs.ErrNotExist):
				if err := checkLookalikes(at, name, todo); err != nil {
					return "", err
				}
				missing = append(missing, name)
			case err != nil:
				return "", err
			case target == "":
				at = next
			case strings.HasPrefix(at, "/proc/"): // /proc/self/cwd is the server's there, not holm's
				return "", errPerProcess
			default:
				if links++; links > maxLinks {
					return "", errLoop
				}
				at, todo = follow(at, target, todo)
			}
		}
	}
	return filepath.Join(at, filepath.Join(missing...)), nil
}

// split returns the root of a path, which is empty if it has none, and the
// names after it. Unlike filepath.Clean it keeps "..", whose meaning depends on links.
func split(path string) (root string, names []string) {
	root = filepath.VolumeName(path)
	rest := filepath.ToSlash(path[len(root):])
	if strings.HasPrefix(rest, "/") {
		root += string(filepath.Separator)
	}
	for name := range strings.SplitSeq(rest, "/") {
		if name != "" && name != "." {
			names = append(names, name)
		}
	}
	return root, names
}

// follow continues a walk from a link in the directory at.
func follow(at, target string, todo []string) (string, []string) {
	root, names := split(target)
	if root != "" && filepath.VolumeName(root) == "" {
		root = filepath.VolumeName(at) + root
	}
	if root != "" {
		at = root
	}
	return at, append(names, todo...)
}

// linkTypes includes Windows junctions, which Go reports as irregular.
const linkTypes = fs.ModeSymlink | fs.ModeIrregular

// linkTarget returns what the link at path holds, or "" if path is not a link.
func linkTarget(path string) (string, error) {
	info, err := os.Lstat(path)
	if err != nil || info.Mode()&linkTypes == 0 {
		return "", err
	}
	target, err := os.Readlink(path)
	if err != nil && info.Mode()&fs.ModeSymlink == 0 {
		return "", nil // a reparse point of another kind, such as a cloud placeholder
	}
	return target, err
}
