// Package browser opens a web page in the owner's browser.
package browser

import (
	"errors"
	"regexp"
)

// Open does not wait for the browser. The system's openers run whatever handles
// a scheme, and some are shell scripts, so they get only a web URL that has no
// space, quote or sign of substitution in it.
func Open(address string) error {
	if !regexp.MustCompile(`^https?://[A-Za-z0-9._~:/?&=%+@,\[\]-]+$`).MatchString(address) {
		return errors.New("the URL is not a plain web address")
	}
	return open(address)
}
