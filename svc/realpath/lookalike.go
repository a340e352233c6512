package realpath

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

// checkLookalikes deals with servers that, when a name does not exist, open an
// entry that equals it under Unicode normalisation. holm has no such tables, so
// it assumes the worst: it fails if dir holds a link and either name is not
// ASCII, or if rest meets a link below a folder that name might stand for.
func checkLookalikes(dir, name string, rest []string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		switch {
		case entry.Type()&linkTypes != 0 && (entry.Name() == name || !isASCII(name) || !isASCII(entry.Name())):
			return errLookalike
		case entry.Type() == fs.ModeDir && len(rest) > 0 && mayEqual(name, entry.Name()):
			if err := checkLookalikes(filepath.Join(dir, entry.Name()), rest[0], rest[1:]); err != nil {
				return err
			}
		}
	}
	return nil
}

// toASCII holds the only characters that NFC turns into ASCII.
var toASCII = strings.NewReplacer("\u212a", "K", "\u037e", ";", "\u1fef", "`")

func mayEqual(a, b string) bool {
	a, b = toASCII.Replace(a), toASCII.Replace(b)
	return a == b || !isASCII(a) && !isASCII(b)
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}
