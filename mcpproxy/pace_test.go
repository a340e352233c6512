package mcpproxy

import (
	"runtime"
	"testing"
)

func TestOnlyLoneCallsKeepToOneCore(t *testing.T) {
	const cores = 3
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	var p pace
	call := func(times, want int) {
		t.Helper()
		for range times {
			p.enter()
			p.leave()
		}
		if got := runtime.GOMAXPROCS(0); got != want {
			t.Errorf("%d cores are in use, want %d", got, want)
		}
	}
	call(loneCalls-1, cores)
	call(1, 1)
	p.enter() // and it stays in flight
	call(1, cores)
	call(2*loneCalls, cores)
	p.leave()
	call(2*loneCalls, 1)
	p.widen()
	call(1, cores)
}
