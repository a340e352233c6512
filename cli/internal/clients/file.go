package clients

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/steerholm/holm/keys"
	"github.com/steerholm/holm/statefs"
	"github.com/steerholm/holm/svc/realpath"
)

const (
	maxFileSize = 32 << 20 // Claude Code keeps its history in the same file
	maxEntries  = 1000
)

var errTooMany = fmt.Errorf("it has more than %d servers", maxEntries)

// ErrChanged means that a file is no longer what was read, so it was not written.
var ErrChanged = errors.New("another program keeps changing it; close the client, and try again")

// A File is a client's config as it was read, and the edits that are not saved yet.
type File struct {
	Client
	Path    string
	Entries []Entry     // its servers, without holm's entry
	Holm    *Connection // nil if it has no such entry
	// Elsewhere describes servers that the client has outside this file's list, which holm never moves.
	Elsewhere []string

	read string // empty if there is no file
	doc  document
}

// A document is a file's text, open for editing. After an edit that cannot be
// made, the others do nothing and text returns the error.
type document interface {
	has(name string) bool
	connect(Client, Connection) (addedBlock bool)
	cut(name string) []statefs.Cut
	restore(statefs.Cut)
	dropEmptyBlock()
	text() (string, error)
}

// Read reads the client's config. A missing file reads as an empty one.
func (c Client) Read() (*File, error) {
	var chosen *File
	for i, path := range c.Files {
		if !exists(path) && (chosen != nil || i < len(c.Files)-1) {
			continue
		}
		f, err := c.readAt(path)
		if err != nil {
			return nil, err
		}
		// Of several files, holm edits the one with its entry, or else the first with servers.
		if chosen == nil || chosen.Holm == nil && (f.Holm != nil || len(chosen.Entries) == 0) {
			chosen, f = f, chosen
		}
		if f != nil {
			for _, e := range f.Entries {
				chosen.Elsewhere = append(chosen.Elsewhere, e.Name+" in "+f.Path)
			}
		}
	}
	return chosen, nil
}

// ReadFile reads a file in the format of any of the clients. It is not for editing.
func ReadFile(path string) (*File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	for _, c := range All() {
		for _, known := range c.Files {
			if other, err := os.Stat(known); err == nil && os.SameFile(info, other) {
				return c.readAt(known)
			}
		}
	}
	if filepath.Ext(path) == ".toml" {
		return nil, fmt.Errorf("holm reads TOML only through Codex: set CODEX_HOME to the folder of %s, and run: holm import codex", path)
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	return Client{variables: bracedOrPrefixed}.readAt(path)
}

func (c Client) readAt(path string) (f *File, err error) {
	f = &File{Client: c, Path: path}
	if f.read, err = readText(path); err == nil && c.Name == codex {
		err = f.readCodex()
	} else if err == nil {
		err = f.readJSON()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return f, nil
}

func readText(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case !filepath.IsAbs(path):
		return "", errors.New("the path is not absolute; check HOME and the client's own variables")
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", errors.Unwrap(err)
	case !info.Mode().IsRegular() || info.Size() > maxFileSize:
		return "", fmt.Errorf("it is not a regular file of at most %d MiB", maxFileSize>>20)
	}
	data, err := os.ReadFile(path)
	return string(data), errors.Unwrap(err)
}

func checkText(text string) error {
	n := 0
	for line := range strings.Lines(text) {
		if n++; !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return fmt.Errorf("line %d: it is not UTF-8 text, but perhaps UTF-16; save it as UTF-8", n)
		}
	}
	return nil
}

func atLine(text string, offset int, err error) error {
	return fmt.Errorf("line %d: %w", 1+strings.Count(text[:offset], "\n"), err)
}

func lineEnd(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// CheckConnect says why the file cannot take holm's entry.
func (f *File) CheckConnect() error {
	if slices.ContainsFunc(f.Entries, func(e Entry) bool { return e.Name == ownName }) {
		return fmt.Errorf("%s has an entry named %s that holm did not write; rename or remove it", f.Path, ownName)
	}
	if info, err := os.Stat(f.Path); err == nil && info.Mode()&0o200 == 0 {
		return fmt.Errorf("%s is read-only", f.Path)
	}
	return nil
}

// Connect writes holm's entry, keeping the settings in it that are not holm's,
// and cuts out the named servers. The record gets what Disconnect needs.
func (f *File) Connect(c Connection, move []string, r *statefs.ClientRecord) {
	if f.Holm != nil && f.Holm.Key == c.Key && (f.Holm.URL == "") == (c.URL == "") {
		c.Key = "" // it may come from a variable, and stays as it is written
	}
	r.AddedBlock = f.doc.connect(f.Client, c) || r.AddedBlock
	for _, name := range move {
		r.Moved = slices.DeleteFunc(r.Moved, func(old statefs.Cut) bool { return old.Name == name })
		for _, cut := range f.doc.cut(name) {
			cut.Gap = keys.Mask(cut.Gap)
			r.Moved = append(r.Moved, cut)
		}
	}
}

// Disconnect undoes Connect. A server whose name is in the file again is kept as it is now.
func (f *File) Disconnect(r *statefs.ClientRecord) (restored, kept []string) {
	for _, cut := range slices.Backward(r.Moved) {
		if f.doc.has(cut.Name) && !slices.Contains(restored, cut.Name) {
			kept = append(kept, cut.Name)
			continue
		}
		f.doc.restore(cut)
		restored = append(restored, cut.Name)
	}
	if f.Holm != nil {
		f.doc.cut(ownName)
		if r.AddedBlock {
			f.doc.dropEmptyBlock()
		}
	}
	slices.Sort(restored)
	slices.Sort(kept)
	return slices.Compact(restored), slices.Compact(kept)
}

// Edited reports whether there is anything to save, or why the edits cannot be saved.
func (f *File) Edited() (bool, error) {
	text, err := f.doc.text()
	if err != nil {
		return false, fmt.Errorf("cannot edit %s: %w", f.Path, err)
	}
	return text != f.read, nil
}

func (c Client) open(text string) (document, error) {
	if c.Name == codex {
		return openTOML(text)
	}
	return openJSON(text, c.block)
}

// Save stores a backup without holm's entry, and then writes the edits.
func (f *File) Save(dir *statefs.Dir) error {
	old, _ := f.open(f.read) // it has been opened before
	if f.Holm != nil {
		old.cut(ownName)
	}
	backup, err := old.text()
	if err == nil && backup != "" {
		err = dir.BackUpClient(f.Name, filepath.Ext(f.Path), backup)
	}
	if err != nil {
		return err
	}
	return f.write()
}

// write replaces the file, through any link, unless it has changed since it was read.
func (f *File) write() error {
	text, err := f.doc.text()
	if err != nil {
		return err
	}
	target, err := realpath.Resolve(f.Path)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", f.Path, err)
	}
	return statefs.ReplaceOutside(target, text, func() error {
		now, err := readText(f.Path)
		if err == nil && now != f.read {
			return ErrChanged
		}
		return err
	})
}

// Sample returns a file that holds only holm's entry.
func (c Client) Sample(connection Connection) string {
	doc, _ := c.open("")
	doc.connect(c, connection)
	text, _ := doc.text()
	return text
}
