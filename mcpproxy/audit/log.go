package audit

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/steerholm/holm/statefs"
)

const (
	// maxQueue bounds the records that wait for a disk that has failed.
	maxQueue = 16 << 20
	// maxWrite bounds the records that are written at one time.
	maxWrite = 256 << 10
	// reserveStep is how much more disk space is claimed when some is needed.
	reserveStep = 256 << 10
)

// A Log is the audit log, open for writing. Only the daemon has one. Records
// are written but not synced: they survive the daemon's death, and a power cut
// may take the last few seconds.
type Log struct {
	dir    *statefs.Dir
	pruner pruner

	mu       sync.Mutex
	flights  flights
	queue    []byte // whole lines without "prev" that are not yet written
	chained  []byte // scratch space for lines with it
	head     link
	trouble  error    // the last failure, until something has been written again
	file     *os.File // nil after a failure
	number   int
	size     int64
	reserved int64     // the file has disk space up to here
	first    time.Time // of the file's first record
	rolled   bool      // since the last pruning
	traffic  traffic
}

// Open opens the log, and records the calls that were in flight when a daemon was killed.
func Open(dir *statefs.Dir, retention statefs.Retention) (*Log, error) {
	numbers, err := fileNumbers(dir)
	if err != nil {
		return nil, err
	}
	l := &Log{dir: dir, pruner: pruner{dir: dir, retention: retention}, number: slices.Max(append(numbers, 1))}
	if head, _ := hex.DecodeString(ReadDropped(dir).Head); len(head) == len(l.head) && l.number > 1 {
		l.head = link(head) // in case retention has left only an empty file
	}
	for _, number := range slices.Backward(numbers) {
		if line, err := lastLine(dir, number); err != nil {
			return nil, err
		} else if line != nil {
			l.head = linkTo(line)
			break
		}
	}
	if l.queue, err = l.flights.open(dir, numbers); err != nil {
		return nil, err
	}
	// On a full disk the daemon starts all the same, and says why it refuses calls.
	l.flush()
	return l, nil
}

func (l *Log) open() (err error) {
	if l.file != nil {
		return nil
	}
	if l.file, l.size, err = openLines(l.dir, fileName(l.number)); err != nil {
		return err
	}
	l.reserved, l.first = 0, time.Time{}
	return eachLine(l.dir, fileName(l.number), func(line []byte) bool {
		first, _ := parseEntry(line)
		l.first = first.Time
		return false
	})
}

func (l *Log) closeFile() error {
	f := l.file
	if l.file = nil; f == nil {
		return nil
	}
	return f.Close()
}

var lines = sync.Pool{New: func() any { return new([]byte) }}

// Begin notes a call that is about to be sent, so that it is recorded even if
// the daemon is killed. If that fails, the call must not be sent. Either way
// the record is then completed and given to Write.
func (l *Log) Begin(r *Record) (err error) {
	l.mu.Lock()
	if err = l.ready(); err == nil {
		r.flight = l.flights.take()
	}
	l.mu.Unlock()
	if err != nil {
		return err
	}
	line := lines.Get().(*[]byte)
	defer lines.Put(line)
	r.Decision, r.Result = Allowed, Unknown
	*line = r.appendLine((*line)[:0])
	if err = l.flights.notes.write(r.flight.slot, *line); err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.trouble = err
	}
	return err
}

// Ready says why a call that started now could not be recorded.
func (l *Log) Ready() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ready()
}

// ready claims disk space for one more call beside those in flight, so that a
// disk that fills stops calls before they run, and not their records after.
func (l *Log) ready() error {
	if l.trouble != nil || l.file == nil {
		if l.trouble = cmp.Or(l.flush(), l.flights.probe()); l.trouble != nil {
			return l.trouble
		}
	}
	if need := l.size + int64(l.flights.busy+1)*slotSize; need > l.reserved {
		if l.trouble = statefs.Reserve(l.file, l.size, need+reserveStep); l.trouble == nil {
			l.reserved = need + reserveStep
		}
	}
	return l.trouble
}

// Write adds a record. If that fails the record is kept, to be written as soon
// as the disk allows, and until then Begin fails.
func (l *Log) Write(r *Record) error {
	line := lines.Get().(*[]byte)
	defer lines.Put(line)
	*line = r.appendLine((*line)[:0])

	l.mu.Lock()
	// Calls that ran are always kept, and no new one starts while the disk fails.
	if len(l.queue) < maxQueue || r.flight != nil {
		l.queue = append(l.queue, *line...)
	}
	l.flights.land(r.flight)
	l.traffic.add(r, len(*line))
	if l.flights.busy > len(l.flights.landed) {
		// Other calls are ending about now, and one write can take all their records.
		l.mu.Unlock()
		runtime.Gosched()
		l.mu.Lock()
	}
	err := l.flush()
	rolled := l.rolled
	l.mu.Unlock()
	if rolled {
		l.prune(time.Now())
	}
	return err
}

// flush writes the queue.
func (l *Log) flush() error {
	err := l.open()
	for len(l.queue) > 0 && err == nil {
		err = l.writeSome()
	}
	if err != nil {
		l.trouble = err
		return err
	}
	if l.flights.release(); cap(l.queue) > maxWrite {
		l.queue = nil
	}
	return nil
}

// writeSome chains and writes the records at the front of the queue, or else starts the next file.
func (l *Log) writeSome() error {
	out, head, rest := l.chained[:0], l.head, l.queue
	for len(rest) > 0 && len(out) < maxWrite {
		end := bytes.IndexByte(rest, '\n') + 1
		next := appendChained(out, rest[:end], head)
		if l.size+int64(len(next)) > maxFileSize {
			break
		}
		out, head, rest = next, linkTo(next[len(out):len(next)-1]), rest[end:]
	}
	if l.chained = out; len(out) == 0 {
		return l.roll()
	}
	if _, err := l.file.Write(out); err != nil {
		l.file.Truncate(l.size)
		return errors.Join(err, l.closeFile())
	}
	if l.first.IsZero() {
		l.first = time.Now()
	}
	l.size, l.head, l.queue = l.size+int64(len(out)), head, append(l.queue[:0], rest...)
	return nil
}

// appendChained appends a line with "prev" as its last member.
func appendChained(out, line []byte, prev link) []byte {
	out = append(out, line[:len(line)-len("}\n")]...)
	if prev == (link{}) {
		return append(out, `,"prev":null}`+"\n"...)
	}
	return append(hex.AppendEncode(append(out, `,"prev":"`...), prev[:]), "\"}\n"...)
}

func (l *Log) roll() error {
	l.closeFile()
	l.flights.sweep()
	l.number, l.rolled = l.number+1, true
	return l.open()
}

// Maintain applies a retention, starts a new file if the current one has been
// moved or deleted, and tries a failed disk again. The daemon calls it every second.
func (l *Log) Maintain(retention statefs.Retention, now time.Time) {
	due := l.pruner.due(retention, now)
	l.mu.Lock()
	if l.file != nil {
		named, _ := l.dir.Stat(fileName(l.number))
		held, _ := l.file.Stat()
		// A quiet log would keep its old records for ever if it rolled only when full.
		if !os.SameFile(named, held) || due && !l.first.IsZero() && expired(retention, l.first, now) {
			l.roll()
		}
	}
	if l.flush() == nil {
		l.flights.sweep()
	}
	due = due || l.rolled
	l.mu.Unlock()
	if due {
		l.prune(now)
	}
}

// prune does its slow work outside the lock that calls need.
func (l *Log) prune(now time.Time) {
	l.mu.Lock()
	current, flood := l.number, l.traffic.flood(now)
	if len(l.queue) == 0 {
		l.flights.sweep()
	}
	l.rolled = false
	l.mu.Unlock()
	l.pruner.prune(current, flood, now)
}

// Close writes what it still can, and syncs the file.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.flush()
	if err == nil {
		l.flights.sweep()
		err = l.file.Sync()
	}
	return errors.Join(err, l.closeFile(), l.flights.notes.close())
}
