package audit

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/statefs"
)

// flights is the file of calls in flight. Each has a slot, which holds the line
// that stands for it if the daemon dies: its record with the result "unknown".
//
// A slot is not wiped when its call ends, which would be a second write and a
// moment at which the call was in both files. Instead the note and the record
// share an id, and a note counts only if the log lacks that id. Free slots are
// wiped every second and for every new log file, so the last two files tell.
type flights struct {
	notes  *noteFile
	lastID uint64
	slots  int
	busy   int   // slots whose record is not yet written
	landed []int // those of them whose record is in the queue
	stale  []int // free slots that still hold a note
	clean  []int
}

// A flight is one call's slot, and the id in its record.
type flight struct {
	slot int
	id   uint64
}

// open returns the lines of the calls that a daemon left without a record.
// Their notes stay until those lines are written.
func (f *flights) open(dir *statefs.Dir, numbers []int) (lines []byte, err error) {
	file, err := dir.OpenInPlace(statefs.FlightFile)
	if err != nil {
		return nil, err
	}
	f.notes = newNoteFile(file)
	notes, slot := map[string][]byte{}, make([]byte, slotSize)
	for f.lastID = rand.Uint64(); ; f.slots++ {
		n, err := file.ReadAt(slot, int64(f.slots)*slotSize)
		if n == 0 && err == io.EOF {
			break
		} else if err != nil && err != io.EOF {
			return nil, err
		}
		line, _, whole := bytes.Cut(slot[:n], []byte("\n"))
		if id := callID(line); whole && id != "" {
			notes[id] = append(slices.Clone(line), '\n')
		}
		f.busy, f.landed = f.busy+1, append(f.landed, f.slots)
	}
	for _, number := range numbers[max(0, len(numbers)-2):] {
		err := eachLine(dir, fileName(number), func(line []byte) bool {
			delete(notes, callID(line))
			return len(notes) > 0
		})
		last, lastErr := lastLine(dir, number) // a kill may have cost it just its line feed
		if delete(notes, callID(last)); err != nil || lastErr != nil {
			return nil, errors.Join(err, lastErr)
		}
	}
	return bytes.Join(slices.SortedFunc(maps.Values(notes), bytes.Compare), nil), nil // a line begins with its time
}

func callID(line []byte) string {
	v, _ := wire.ParseRelayed(line)
	return v.Get("call_id").Str()
}

func (f *flights) take() *flight {
	slot := f.slots
	if n := len(f.stale); n > 0 {
		slot, f.stale = f.stale[n-1], f.stale[:n-1]
	} else if n := len(f.clean); n > 0 {
		slot, f.clean = f.clean[n-1], f.clean[:n-1]
	} else {
		f.slots++
	}
	f.busy, f.lastID = f.busy+1, f.lastID+1
	return &flight{slot, f.lastID}
}

// probe says whether a note could be written.
func (f *flights) probe() error {
	call := f.take()
	f.busy, f.stale = f.busy-1, append(f.stale, call.slot)
	return f.notes.writeThrough(call.slot, []byte("\n"))
}

// land marks a call's record as queued.
func (f *flights) land(call *flight) {
	if call != nil {
		f.landed = append(f.landed, call.slot)
	}
}

// release frees the slots whose records were queued, once the queue is written.
func (f *flights) release() {
	f.stale, f.busy, f.landed = append(f.stale, f.landed...), f.busy-len(f.landed), f.landed[:0]
}

// sweep wipes the notes in free slots.
func (f *flights) sweep() {
	if f.busy == 0 && f.slots > 0 && f.notes.empty() == nil {
		f.slots, f.stale, f.clean = 0, nil, nil
	}
	for _, slot := range f.stale {
		f.notes.write(slot, []byte("\n"))
	}
	f.clean, f.stale = append(f.clean, f.stale...), f.stale[:0]
}
