package cli

import (
	"errors"
	"fmt"
)

// Exit codes beside 0.
const (
	exitFailed = 1
	exitUsage  = 2
	exitNo     = 3 // the command worked, and the answer is no
)

// A failure is an error that knows its exit code, and perhaps what to do next.
type failure struct {
	code int
	text string // empty if the result says it all
	hint string
}

var errNo = &failure{code: exitNo}

func (f *failure) Error() string { return f.text }

func failf(format string, args ...any) *failure {
	return &failure{code: exitFailed, text: fmt.Sprintf(format, args...)}
}

func usagef(format string, args ...any) *failure {
	return &failure{code: exitUsage, text: fmt.Sprintf(format, args...)}
}

func (f *failure) withHint(format string, args ...any) *failure {
	f.hint = fmt.Sprintf(format, args...)
	return f
}

// report shows an error, and returns its exit code.
func report(err error) int {
	if err == nil {
		return 0
	}
	f, ok := errors.AsType[*failure](err)
	if !ok {
		f = failf("%v", err)
	}
	if f.text != "" {
		notef("holm: %s", f.text)
	}
	if f.hint != "" {
		hintf("%s", f.hint)
	}
	return f.code
}
