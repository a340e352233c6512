package upstream

import (
	"cmp"
	"context"
	"time"

	"github.com/steerholm/holm/mcpproxy/control"
)

// A server that stops is started again at once, then after pauses that double.
// One that has run for the longest pause starts afresh.
const (
	firstPause   = 250 * time.Millisecond
	longestPause = 30 * time.Second
)

func longer(pause time.Duration) time.Duration { return min(max(2*pause, firstPause), longestPause) }

// sleep reports whether it lasted for all of d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (s *Server) supervise(ctx context.Context) {
	defer close(s.ended)
	var pause time.Duration
	trustEra := true
	for ctx.Err() == nil {
		attempt, interrupt := context.WithCancelCause(ctx)
		var began state
		s.update(context.Background(), func(st *state) {
			st.interrupt = interrupt
			began = *st
		})
		if began.catalog != nil && trustEra {
			began.Protocol = cmp.Or(began.Protocol, began.catalog.Era)
		}

		c, ranFor, err := s.serve(attempt, began.Settings)
		if trustEra = ranFor > 0 || attempt.Err() != nil; ranFor >= longestPause {
			pause = 0
		}
		s.update(attempt, func(st *state) {
			st.phase, st.conn, st.needsLogin = control.Failed, nil, c.needsLogin.Load()
			if ranFor > 0 && pause <= time.Second {
				st.phase = control.Starting // soon enough for a call to wait
			}
			st.err, st.stderr = st.Mask(err.Error()), st.Mask(c.stderr.String())
			if st.err != began.err || ranFor > 0 {
				s.host.Logf("server %s: %s", st.Name, st.err)
			}
		})
		c.close()
		if sleep(attempt, pause) {
			pause = longer(pause)
		} else {
			pause = 0
		}
		interrupt(nil)
	}
	s.update(context.Background(), func(st *state) { st.phase, st.conn = control.Stopped, nil })
}

// serve connects, and returns when the conn has failed. The caller closes it.
func (s *Server) serve(attempt context.Context, settings Settings) (c *conn, ranFor time.Duration, err error) {
	if c, err = s.connect(attempt, settings); err == nil {
		c.contain(func() { err = c.followLists() })
	}
	err = cmp.Or(err, context.Cause(c.ctx))
	if err != nil {
		return c, 0, err
	}
	s.update(attempt, func(st *state) {
		st.phase, st.conn = control.Running, c
		s.host.Logf("server %s: running, on revision %s", st.Name, c.revision())
	})
	since := time.Now()
	c.background(c.restoreWatches)
	<-c.ctx.Done()
	return c, max(time.Since(since), 1), context.Cause(c.ctx)
}
