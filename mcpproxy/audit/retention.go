package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/steerholm/holm/statefs"
)

const (
	pruneEvery = time.Hour
	// floodMemory is how long the owner is told of a flood.
	floodMemory = 7 * 24 * time.Hour
)

// Dropped is what retention has deleted, the file statefs.DroppedFile. It ties
// the oldest record that is left to those before it.
type Dropped struct {
	File    int       `json:"file"`    // the number of the last that was deleted; 0 if none was
	Head    string    `json:"head"`    // the hash of its last line
	Through time.Time `json:"through"` // the time in that line
	Flood   *Flood    `json:"flood,omitempty"`
}

// A Flood is denied calls that filled the log while older records were deleted.
type Flood struct {
	Agent  string    `json:"agent"` // that made most of them
	Denied int       `json:"denied"`
	At     time.Time `json:"at"`
}

// ReadDropped returns what retention has deleted.
func ReadDropped(dir *statefs.Dir) (d Dropped) {
	data, _ := dir.ReadFile(statefs.DroppedFile, 1<<20)
	json.Unmarshal(data, &d)
	return d
}

// Warning tells of a recent flood. It is empty if there was none.
func (d Dropped) Warning(now time.Time) string {
	if d.Flood == nil || now.Sub(d.Flood.At) > floodMemory {
		return ""
	}
	return fmt.Sprintf("a flood of denied calls (%d by agent %q, on %s) has pushed older records out of the audit log; "+
		"those up to %s are gone. Keep more with: holm log set --max-files N",
		d.Flood.Denied, d.Flood.Agent, d.Flood.At.Format(time.DateOnly), d.Through.Format(time.RFC3339))
}

// traffic counts what the last file or two of records were made of. With a
// longer memory, a flood could replace a short log before it outweighed the past.
type traffic struct {
	size, deniedSize int
	denied           map[string]int // by agent, since the log was last calm
}

func (t *traffic) add(r *Record, size int) {
	if t.size > 2*maxFileSize {
		if !t.flooded() {
			clear(t.denied)
		}
		t.size, t.deniedSize = t.size/2, t.deniedSize/2
	}
	if t.size += size; r.Decision == Denied {
		if t.denied == nil {
			t.denied = map[string]int{}
		}
		t.deniedSize += size
		t.denied[r.Agent]++
	}
}

func (t *traffic) flooded() bool { return t.deniedSize >= max(maxFileSize/4, t.size/3) }

// flood returns nil if there is none.
func (t *traffic) flood(now time.Time) *Flood {
	if !t.flooded() {
		return nil
	}
	flood := &Flood{At: now}
	for agent, n := range t.denied {
		if n > flood.Denied {
			flood.Agent, flood.Denied = agent, n
		}
	}
	return flood
}

// A pruner deletes the oldest files. The zero retention deletes nothing.
type pruner struct {
	dir *statefs.Dir

	mu        sync.Mutex
	retention statefs.Retention
	last      time.Time
}

// due takes up a retention, and reports whether it is time to apply it.
func (p *pruner) due(retention statefs.Retention, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	changed := retention != p.retention
	p.retention = retention
	return changed || now.Sub(p.last) >= pruneEvery
}

func expired(r statefs.Retention, t, now time.Time) bool {
	return r.MaxAgeDays > 0 && now.Sub(t).Hours()/24 > float64(r.MaxAgeDays)
}

// prune deletes from the oldest file on, so that what is left is one unbroken
// chain, and never the current file. What fails is tried again the next time.
func (p *pruner) prune(current int, flood *Flood, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = now
	numbers, _ := fileNumbers(p.dir)
	for i, number := range numbers {
		info, err := p.dir.Stat(fileName(number))
		surplus := p.retention.MaxFiles > 0 && len(numbers)-i > p.retention.MaxFiles
		if err != nil || number >= current {
			return
		}
		line, _ := lastLine(p.dir, number)
		last, _ := parseEntry(line)
		through := cmp.Or(last.Time, info.ModTime().UTC()) // a torn line has no time
		// Reserving space touches a file, so its own time alone would keep it too long.
		if !surplus && !expired(p.retention, through, now) && !expired(p.retention, info.ModTime(), now) {
			return
		}
		dropped := ReadDropped(p.dir)
		if line != nil {
			dropped.Head, dropped.Through = linkTo(line).String(), through
		}
		if dropped.File = number; surplus {
			dropped.Flood = cmp.Or(flood, dropped.Flood)
		}
		// On a full disk there is no room for the note until the file is gone.
		note, _ := json.Marshal(dropped)
		noted := p.dir.WriteFile(statefs.DroppedFile, note) == nil
		if p.dir.Remove(fileName(number)) != nil {
			return
		}
		if !noted {
			p.dir.WriteFile(statefs.DroppedFile, note)
		}
	}
}
