package statefs

import (
	"os"
	"path/filepath"
	"time"

	"github.com/steerholm/holm/keys"
)

// A ClientRecord is what holm did to a client's own config file.
type ClientRecord struct {
	// AgentID tells the client's agent from one that only has its name.
	AgentID string `json:"agent_id" strict:"required"`
	// AddedBlock is set if the file had no list of servers before holm's entry.
	AddedBlock bool  `json:"added_block,omitempty"`
	Moved      []Cut `json:"moved,omitempty"` // in the order of cutting
}

// A Cut is a server's text, as it was taken out of a client's file.
type Cut struct {
	Name string `json:"name" strict:"required"`
	Text string `json:"text" strict:"required"`
	// The text was followed by Gap, and then by the entry or table named Next.
	Gap  string `json:"gap"`
	Next string `json:"next"`
}

func clientFile(client string) string { return clientsDir + "/" + client + ".json" }

func parseClientRecord(data []byte) (*ClientRecord, error) { return decodeStrict(data, ClientRecord{}) }

// ClientRecord reads a client's record, which is empty until it is connected.
func (d *Dir) ClientRecord(client string) (*ClientRecord, error) {
	return load(d, clientFile(client), parseClientRecord, ClientRecord{})
}

// SaveClientRecord replaces a client's record. The caller has held the lock since it read r.
func (d *Dir) SaveClientRecord(client string, r *ClientRecord) error {
	return save(d, clientFile(client), parseClientRecord, r)
}

// BackUpClient keeps a copy of a client's file, without any access key.
func (d *Dir) BackUpClient(client, extension, text string) error {
	name := clientsDir + "/backups/" + client + time.Now().UTC().Format("-20060102T150405.000000") + extension
	return d.WriteFile(name, []byte(keys.Mask(text)))
}

// ReplaceOutside atomically replaces another program's file with an owner-only
// one. That program takes no lock of holm's, so ready is asked at the last
// moment whether to go on.
func ReplaceOutside(path, text string, ready func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), dirMode); err != nil {
		return err
	}
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	d, name := &Dir{path: root.Name(), root: root}, filepath.Base(path)
	return d.replace(name, name+newID(".holm-"), []byte(text), ready)
}
