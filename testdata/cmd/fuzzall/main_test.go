package main

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestParseTargets(t *testing.T) {
	got := parseTargets("ok  \tm\t0.1s\n?   \tm/cli\t[no test files]\nFuzzA\nFuzzB\nok  \tm/fuzz\t0.1s\nFuzzA\nok  \tm/wire\t(cached)\n")
	if want := []target{{"m/fuzz", "FuzzA"}, {"m/fuzz", "FuzzB"}, {"m/wire", "FuzzA"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyTheDeadlineIsForgiven(t *testing.T) {
	const deadline = "    context deadline exceeded\n"
	const ranOut = "fuzz: elapsed: 9s, execs: 900 (100/sec), new interesting: 0 (total: 3)\n" +
		"--- FAIL: FuzzA (10.04s)\n" + deadline + "FAIL\nexit status 1\nFAIL\tm/fuzz\t10.051s\n"
	if !onlyRanOut(ranOut, 10*time.Second) {
		t.Error("a run that only reached its limit counts as a failure")
	}
	for name, out := range map[string]string{
		"before the limit":     strings.Replace(ranOut, "10.04s", "3.20s", 1),
		"from the target":      strings.Replace(ranOut, deadline, "    a_test.go:9: context deadline exceeded\n", 1),
		"with a failing input": strings.Replace(ranOut, deadline, deadline+"    Failing input written to testdata/fuzz/FuzzA/1f\n", 1),
		"with a dead worker":   strings.Replace(ranOut, deadline, "    fuzzing process hung or terminated unexpectedly: exit status 2\n", 1),
		"after a panic":        "panic: index out of range\n" + ranOut,
		"without output":       "",
	} {
		if onlyRanOut(out, 10*time.Second) {
			t.Errorf("a failure %s is forgiven", name)
		}
	}
}
