package audit

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steerholm/holm/statefs"
)

const (
	maxFileSize = 10_000_000
	fileSuffix  = ".jsonl"
	// maxBacklog bounds the records that wait for a disk that has failed.
	maxBacklog = 16 << 20
	pruneEvery = time.Hour
)

// A Log is the audit log, open for writing. Only the daemon has one. Records
// are written but not synced: they survive the daemon's death, and a power cut
// may take the last few seconds.
type Log struct {
	dir     *statefs.Dir
	failing atomic.Bool // there is a backlog

	mu        sync.Mutex
	retention statefs.Retention
	file      *os.File // nil after a failure
	number    int
	size      int64
	first     time.Time // of the file's first record
	pruned    time.Time
	backlog   []byte // whole lines that could not be written
}

func fileName(number int) string {
	return fmt.Sprintf("%s%06d%s", statefs.AuditPrefix, number, fileSuffix)
}

// fileNumbers returns the numbers of the log's files, oldest first.
func fileNumbers(dir *statefs.Dir) (numbers []int, err error) {
	entries, err := dir.List(".")
	for _, entry := range entries {
		digits := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), statefs.AuditPrefix), fileSuffix)
		if n, err := strconv.Atoi(digits); err == nil && n > 0 && entry.Name() == fileName(n) {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// Open opens the newest file of the log.
func Open(dir *statefs.Dir, retention statefs.Retention) (*Log, error) {
	numbers, err := fileNumbers(dir)
	if err != nil {
		return nil, err
	}
	l := &Log{dir: dir, retention: retention, number: slices.Max(append(numbers, 1))}
	return l, l.open()
}

// open opens the current file. If a crash tore its last line, it ends that line.
func (l *Log) open() error {
	f, err := l.dir.Append(fileName(l.number))
	if err != nil {
		return err
	}
	size, err := f.Seek(0, io.SeekEnd)
	last := []byte{'\n'}
	if f.ReadAt(last, size-1); err == nil && last[0] != '\n' {
		_, err = f.WriteString("\n")
		size++
	}
	if err != nil {
		return errors.Join(err, f.Close())
	}
	line, _ := bufio.NewReader(io.NewSectionReader(f, 0, size)).ReadBytes('\n')
	first, _ := parseEntry(line)
	l.file, l.size, l.first = f, size, first.Time
	return nil
}

func (l *Log) closeFile() error {
	f := l.file
	if l.file = nil; f == nil {
		return nil
	}
	return errors.Join(f.Sync(), f.Close())
}

var lines = sync.Pool{New: func() any { return new([]byte) }}

// Write adds a record. If that fails the record is kept, to be written as soon
// as the disk allows, and until then Ready fails.
func (l *Log) Write(r *Record) error {
	line := lines.Get().(*[]byte)
	defer lines.Put(line)
	*line = r.appendLine((*line)[:0])

	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.flush()
	if err == nil {
		err = l.write(*line)
	}
	if err != nil {
		// Calls that ran come first: no new one starts while the log is failing.
		if len(l.backlog) < maxBacklog || r.Result != "" {
			l.backlog = append(l.backlog, *line...)
		}
		l.failing.Store(true)
	}
	return err
}

// Ready says why a call that started now could not be recorded.
func (l *Log) Ready() error {
	if !l.failing.Load() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.flush()
}

func (l *Log) flush() error {
	for len(l.backlog) > 0 {
		n := slices.Index(l.backlog, '\n') + 1
		if err := l.write(l.backlog[:n]); err != nil {
			return err
		}
		if l.backlog = l.backlog[n:]; len(l.backlog) == 0 {
			l.backlog = nil
			l.failing.Store(false)
		}
	}
	return nil
}

func (l *Log) write(line []byte) error {
	if l.file == nil {
		if err := l.open(); err != nil {
			return err
		}
	}
	if l.size+int64(len(line)) > maxFileSize {
		if err := l.roll(); err != nil {
			return err
		}
	}
	if _, err := l.file.Write(line); err != nil {
		l.file.Truncate(l.size) // or else open ends the torn line
		l.closeFile()
		return err
	}
	if l.size += int64(len(line)); l.first.IsZero() {
		l.first = time.Now()
	}
	return nil
}

func (l *Log) roll() error {
	l.file.Close()
	l.file = nil
	l.number++
	if err := l.open(); err != nil {
		return err
	}
	l.prune(time.Now())
	return nil
}

// Maintain applies a retention, and starts a new file if the current one has
// been moved or deleted. The daemon calls it every second.
func (l *Log) Maintain(retention statefs.Retention, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		named, _ := l.dir.Stat(fileName(l.number))
		if held, _ := l.file.Stat(); !os.SameFile(named, held) {
			l.closeFile()
			l.number++
		}
	}
	l.flush()
	if retention == l.retention && now.Sub(l.pruned) < pruneEvery {
		return
	}
	l.retention = retention
	// A quiet log would otherwise keep its old records for ever.
	if l.file != nil && !l.first.IsZero() && l.expired(l.first, now) {
		l.roll()
	}
	l.prune(now)
}

func (l *Log) expired(t, now time.Time) bool {
	return l.retention.MaxAgeDays > 0 && now.Sub(t).Hours()/24 > float64(l.retention.MaxAgeDays)
}

// prune deletes the oldest files, but never the current one. One that cannot be
// deleted is tried again the next time. The zero retention deletes nothing.
func (l *Log) prune(now time.Time) {
	l.pruned = now
	numbers, _ := fileNumbers(l.dir)
	for i, number := range numbers {
		info, err := l.dir.Stat(fileName(number))
		surplus := l.retention.MaxFiles > 0 && len(numbers)-i > l.retention.MaxFiles
		if err == nil && number < l.number && (surplus || l.expired(info.ModTime(), now)) {
			l.dir.Remove(fileName(number))
		}
	}
}

// Close writes what it still can, and syncs the file.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(l.flush(), l.closeFile())
}
