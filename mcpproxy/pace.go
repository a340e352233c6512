package mcpproxy

import (
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// loneRequests is how many requests in a row must have been alone for the daemon to keep to one core.
	loneRequests = 64
	largeRequest = 64 << 10
)

// A pace keeps the daemon on one core while requests come one at a time, as they
// mostly do. With more, each call wakes threads that find nothing to do and moves
// between cold caches, which costs more than all of holm's checks. Two requests
// at a time, or a large one, bring the other cores back at once.
type pace struct {
	inFlight, lone atomic.Int64

	mu    sync.Mutex
	cores int // that were given up; 0 while all are in use
}

func (p *pace) enter() {
	if p.inFlight.Add(1) > 1 {
		p.widen()
	} else if p.lone.Add(1) == loneRequests {
		p.settle()
	}
}

func (p *pace) leave() { p.inFlight.Add(-1) }

func (p *pace) widen() {
	if p.lone.Swap(0) >= loneRequests {
		p.settle()
	}
}

// settle goes by the count as it is now, so two that race cannot leave the wrong state.
func (p *pace) settle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if narrow := p.lone.Load() >= loneRequests; narrow && p.cores == 0 {
		p.cores = runtime.GOMAXPROCS(1)
	} else if !narrow && p.cores > 0 {
		runtime.GOMAXPROCS(p.cores)
		p.cores = 0
	}
}
