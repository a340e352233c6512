// Package update finds a signed release on GitHub, verifies it and installs it.
//
// Only the signature is trusted. It covers checksums.txt, which names the
// version and has the SHA-256 of every other file. Nothing that is downloaded
// reaches the disk until it has been checked against that.
package update

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// The files of a release, beside its archives.
const (
	ChecksumsFile = "checksums.txt"
	SignatureFile = "checksums.txt.sig"
	ShellScript   = "install.sh"
	PowerShell    = "install.ps1"
)

// ArchiveName returns the name of a platform's archive.
func ArchiveName(goos, goarch string) string {
	if goos == "windows" {
		return "holm-windows-" + goarch + ".zip"
	}
	return "holm-" + goos + "-" + goarch + ".tar.gz"
}

// VersionLine is the first line of ChecksumsFile. To sha256sum it is a comment.
func VersionLine(version string) string { return "# holm " + version + "\n" }

// ChecksumLine is a file's line in ChecksumsFile.
func ChecksumLine(name string, data []byte) string {
	return fmt.Sprintf("%x  %s\n", sha256.Sum256(data), name)
}

// A Source is a repository's address in GitHub's REST API, and the key that signs its releases.
type Source struct {
	address string
	key     ed25519.PublicKey
}

// NewSource takes the key in base64.
func NewSource(address, key string) (Source, error) {
	if u, err := url.Parse(address); err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" {
		return Source{}, errors.New("the release location must look like https://api.github.com/repos/OWNER/NAME")
	}
	raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(key))
	if err != nil || len(raw) != ed25519.PublicKeySize {
		return Source{}, errors.New("the release key must be an Ed25519 public key: 32 bytes, in base64")
	}
	return Source{strings.TrimRight(address, "/"), raw}, nil
}

// A Release is one whose signature and version have been verified.
type Release struct {
	Version   string
	assets    map[string]string // addresses, by file name
	checksums string
}

// Find returns the release with a tag, or the latest if tag is empty.
func (s Source) Find(ctx context.Context, tag string) (*Release, error) {
	r, err := s.lookUp(ctx, tag)
	if err != nil {
		return nil, err
	}
	checksums, err := r.download(ctx, ChecksumsFile, smallFile)
	if err != nil {
		return nil, err
	}
	signature, err := r.download(ctx, SignatureFile, smallFile)
	if err != nil {
		return nil, err
	}
	if !ed25519.Verify(s.key, checksums, signature) {
		return nil, fmt.Errorf("the signature of %s is wrong: the release was altered, or signed with another key", r.Version)
	}
	// An old release is validly signed for ever, and a tag is anyone's to choose.
	if r.checksums = string(checksums); !strings.HasPrefix(r.checksums, VersionLine(r.Version)) {
		first, _, _ := strings.Cut(r.checksums, "\n")
		return nil, fmt.Errorf("the release offered as %s was signed as another version: %q", r.Version, strings.TrimPrefix(first, "# "))
	}
	return r, nil
}

// lookUp returns what the server claims, with nothing verified.
func (s Source) lookUp(ctx context.Context, tag string) (*Release, error) {
	which := "latest"
	if tag != "" {
		which = "tags/" + url.PathEscape(tag)
	}
	data, err := get(ctx, s.address+"/releases/"+which, "application/vnd.github+json", smallFile)
	if err != nil {
		return nil, fmt.Errorf("cannot look up the release: %w", err)
	}
	var listed struct {
		Tag    string `json:"tag_name"`
		Assets []struct {
			Name string `json:"name"`
			URL  string `json:"browser_download_url"`
		} `json:"assets"`
	}
	switch {
	case json.Unmarshal(data, &listed) != nil:
		return nil, errors.New("the release location does not answer as GitHub's API does")
	case !IsVersion(listed.Tag):
		return nil, fmt.Errorf("the release's tag, %.40q, is not a version", listed.Tag)
	case tag != "" && listed.Tag != tag:
		return nil, fmt.Errorf("%s was offered in place of %s", listed.Tag, tag)
	}
	r := &Release{Version: listed.Tag, assets: map[string]string{}}
	for _, asset := range listed.Assets {
		r.assets[asset.Name] = asset.URL
	}
	return r, nil
}

func (r *Release) download(ctx context.Context, name string, limit bound) ([]byte, error) {
	address, ok := r.assets[name]
	if !ok {
		return nil, fmt.Errorf("the release %s has no %s", r.Version, name)
	}
	data, err := get(ctx, address, "application/octet-stream", limit)
	if err != nil {
		return nil, fmt.Errorf("cannot download %s: %w", name, err)
	}
	return data, nil
}

// save downloads a file into dir, if it is the one that was signed under that name.
func (r *Release) save(ctx context.Context, dir, name string, limit bound) error {
	data, err := r.download(ctx, name, limit)
	if err != nil {
		return err
	}
	if !strings.Contains(r.checksums, "\n"+ChecksumLine(name, data)) {
		return fmt.Errorf("%s does not match its signed checksum: it was damaged or altered", name)
	}
	return os.WriteFile(filepath.Join(dir, name), data, 0o600)
}

// Installer downloads and verifies the release's script and this platform's
// archive into dir, which must be private. It returns the command that
// replaces binary from those files alone.
func (r *Release) Installer(ctx context.Context, dir, binary string) (*exec.Cmd, error) {
	script, archive := ShellScript, ArchiveName(runtime.GOOS, runtime.GOARCH)
	cmd := exec.Command("/bin/sh", filepath.Join(dir, script), "--archive", filepath.Join(dir, archive), "--binary", binary)
	if runtime.GOOS == "windows" {
		script = PowerShell
		cmd = exec.Command("powershell.exe", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass",
			"-File", filepath.Join(dir, script), "-Archive", filepath.Join(dir, archive), "-Binary", binary)
	}
	if err := r.save(ctx, dir, script, smallFile); err != nil {
		return nil, err
	}
	if err := r.save(ctx, dir, archive, archiveFile); err != nil {
		return nil, err
	}
	return cmd, nil
}
