package gate

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steerholm/holm/mcpproxy/policy"
	"github.com/steerholm/holm/statefs"
)

func limit(counter string, calls int, per string) policy.Limit {
	return policy.Limit{Limit: statefs.Limit{Calls: calls, Per: per}, Counter: counter}
}

func TestLimitsSlide(t *testing.T) {
	a, b := limit("a", 2, "min"), limit("b", 1, "hour")
	var c Counters
	start := time.Now()
	for _, step := range []struct {
		at      time.Duration
		limits  []policy.Limit
		refusal string
	}{
		{0, []policy.Limit{a, a}, ""}, // one rule twice counts once
		{50 * time.Second, []policy.Limit{a}, ""},
		{55 * time.Second, []policy.Limit{a, b}, "2/min is reached; retry in 5s"},
		{time.Minute - 1, []policy.Limit{a}, "retry in 1s"},
		{time.Minute, []policy.Limit{a, b}, ""}, // the refused calls counted for neither
		{61 * time.Second, []policy.Limit{a}, "retry in 49s"},
		{61 * time.Second, []policy.Limit{a, b}, "1/hour is reached; retry in 59m59s"},
		{61 * time.Second, []policy.Limit{limit("a", 3, "min")}, ""},
		{62 * time.Second, []policy.Limit{limit("a", 1, "min")}, "retry in 59s"},
		{25 * time.Hour, []policy.Limit{limit("c", 1, "day")}, ""},
	} {
		checked, taken := c.Check(step.limits, start.Add(step.at)), c.Take(step.limits, start.Add(step.at))
		if got := fmt.Sprint(taken); got != fmt.Sprint(checked) || (taken == nil) != (step.refusal == "") || !strings.HasSuffix(got, step.refusal) {
			t.Errorf("%+v: checked %v, taken %v", step, checked, taken)
		}
	}
	if len(c.calls) != 1 {
		t.Errorf("old counters are kept: %v", c.calls)
	}
}

func TestConcurrentCallsStayWithinALimit(t *testing.T) {
	var c Counters
	var calls sync.WaitGroup
	var passed atomic.Int32
	for range 100 {
		calls.Go(func() {
			if c.Take([]policy.Limit{limit("a", 7, "day")}, time.Now()) == nil {
				passed.Add(1)
			}
		})
	}
	if calls.Wait(); passed.Load() != 7 {
		t.Errorf("%d calls passed", passed.Load())
	}
}
