package statefs

import (
	"errors"
	"fmt"
	"os"
	"time"
)

const (
	lockPatience = 30 * time.Second
	lockRetry    = 5 * time.Millisecond
)

// ErrLocked means that another process holds a lock.
var ErrLocked = errors.New("it is locked by another process")

// Lock waits for the lock under which the documents are read, changed and saved.
func (d *Dir) Lock() (unlock func(), err error) { return d.await(writeLock, lockPatience) }

// LockService waits for the lock under which a command starts or stops the daemon.
func (d *Dir) LockService() (unlock func(), err error) { return d.await(serviceLock, 2*lockPatience) }

func (d *Dir) await(name string, patience time.Duration) (unlock func(), err error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(lockRetry) {
		unlock, err := d.TryLock(name)
		if !errors.Is(err, ErrLocked) {
			return unlock, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("%w, for more than %v now; is another holm command suspended?", err, patience)
		}
	}
}

// HasDaemon reports whether a daemon holds DaemonLock. The caller holds the write
// lock, without which no daemon tries to take it, so that asking keeps none out.
func (d *Dir) HasDaemon() (bool, error) {
	unlock, err := d.TryLock(DaemonLock)
	if errors.Is(err, ErrLocked) {
		return true, nil
	} else if err == nil {
		unlock()
	}
	return false, err
}

// TryLock takes a cross-process lock, or fails with ErrLocked. The system
// releases it when its holder dies, so there are no stale locks.
func (d *Dir) TryLock(name string) (unlock func(), err error) {
	f, err := d.create(name, os.O_RDWR)
	if err != nil {
		return nil, d.failed("lock", name, err)
	}
	if err := lockFile(f); err != nil {
		f.Close()
		return nil, d.failed("lock", name, err)
	}
	return func() {
		// A child that is being started shares the descriptor for a moment, so
		// closing alone might not release the lock.
		unlockFile(f)
		f.Close()
	}, nil
}
