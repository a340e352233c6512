package author

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/steerholm/holm/svc/realpath"
)

// A disk answers questions about paths from one listing of each folder. A log
// may name a hundred thousand files, and asking the system about each takes seconds.
type disk map[string]*listing

type listing struct {
	real  string
	types map[string]fs.FileMode
	plain bool // it was read, or does not exist, and holds no link
}

func (d disk) list(dir string) *listing {
	if l := d[dir]; l != nil {
		return l
	}
	l, parent := new(listing), filepath.Dir(dir)
	var entries []fs.DirEntry
	var err error
	if l.real, err = d.resolve(dir); err == nil {
		if _, exists := d.typeOf(dir); parent == dir || exists || !d.list(parent).plain {
			entries, err = os.ReadDir(l.real)
		}
	}
	l.plain = err == nil || errors.Is(err, fs.ErrNotExist)
	for _, entry := range entries {
		if l.types == nil {
			l.types = map[string]fs.FileMode{}
		}
		l.types[entry.Name()] = entry.Type()
		l.plain = l.plain && !isLink(entry.Type())
	}
	d[dir] = l
	return l
}

func isLink(mode fs.FileMode) bool { return mode&(fs.ModeSymlink|fs.ModeIrregular) != 0 }

func (d disk) typeOf(path string) (mode fs.FileMode, exists bool) {
	if parent := filepath.Dir(path); parent != path {
		mode, exists = d.list(parent).types[filepath.Base(path)]
		return mode, exists
	}
	return fs.ModeDir, true
}

// resolve agrees with realpath.Resolve, and asks it whenever a link is near.
func (d disk) resolve(path string) (string, error) {
	if parent := filepath.Dir(path); parent != path && filepath.IsAbs(path) && filepath.Clean(path) == path {
		l, name := d.list(parent), filepath.Base(path)
		if mode, exists := l.types[name]; l.plain || exists && !isLink(mode) {
			return filepath.Join(l.real, name), nil
		}
	}
	return realpath.Resolve(path)
}

func (d disk) isDir(path string) bool {
	mode, _ := d.typeOf(filepath.Clean(path))
	return mode.IsDir()
}
