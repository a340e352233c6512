// Fuzzall runs each fuzz target in the module for a while, one after another.
// It is run from the module's root.
//
//	go run ./testdata/cmd/fuzzall 10s
package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

func main() {
	limit, err := time.ParseDuration(strings.Join(os.Args[1:], " "))
	if err != nil || limit <= 0 {
		fmt.Fprintln(os.Stderr, "usage: fuzzall DURATION, such as 10s or 5m, for each target")
		os.Exit(2)
	}
	if err := fuzzAll(limit); err != nil {
		fmt.Fprintln(os.Stderr, "fuzzall:", err)
		os.Exit(1)
	}
}

type target struct{ pkg, name string }

func fuzzAll(limit time.Duration) error {
	list, err := goTest("-list", "^Fuzz", "./...", "./testdata/cmd/...")
	if err != nil {
		return fmt.Errorf("cannot list the targets: %w\n%s", err, list)
	}
	targets := parseTargets(list)
	if len(targets) == 0 {
		return fmt.Errorf("there are no fuzz targets in:\n%s", list)
	}
	failures := 0
	for _, t := range targets {
		// Minimising a new input could otherwise take up all of a short run.
		out, err := goTest("-run", "^$", "-fuzz", "^"+t.name+"$", "-fuzztime", limit.String(), "-fuzzminimizetime", (limit / 10).String(), t.pkg)
		if err == nil || onlyRanOut(out, limit) {
			fmt.Printf("ok    %s %s\n", t.pkg, t.name)
			continue
		}
		fmt.Printf("%sFAIL  %s %s: %v\n", out, t.pkg, t.name, err)
		failures++
	}
	if failures > 0 {
		return fmt.Errorf("%d of %d targets failed", failures, len(targets))
	}
	return nil
}

func goTest(args ...string) (string, error) {
	out, err := exec.Command("go", append([]string{"test"}, args...)...).CombinedOutput()
	return string(out), err
}

// parseTargets reads the output of go test -list, where a package's line follows its names.
func parseTargets(list string) (targets []target) {
	var names []string
	for line := range strings.Lines(list) {
		switch words := strings.Fields(line); {
		case len(words) == 1 && strings.HasPrefix(words[0], "Fuzz"):
			names = append(names, words[0])
		case len(words) > 1 && words[0] == "ok":
			for _, name := range names {
				targets = append(targets, target{words[1], name})
			}
			names = nil
		}
	}
	return targets
}

// deadlineFailure is the whole output of a run that has nothing to report but its deadline.
var deadlineFailure = regexp.MustCompile(`\A(?:(?:fuzz: elapsed: |warning: starting with empty corpus).*\n)*` +
	`--- FAIL: Fuzz\S* \((\S+)\)\n +context deadline exceeded\nFAIL\nexit status 1\nFAIL\t.*\n\z`)

// onlyRanOut recognises a race in Go's fuzzer, which now and then reports its
// own time limit as a failure.
func onlyRanOut(out string, limit time.Duration) bool {
	match := deadlineFailure.FindStringSubmatch(out)
	if match == nil {
		return false
	}
	ran, err := time.ParseDuration(match[1])
	return err == nil && ran >= limit.Truncate(10*time.Millisecond)
}
