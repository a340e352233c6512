package keys

import (
	"bytes"
	"strings"
	"unicode"
)

// Masked stands in for a secret.
const Masked = "***"

// Mask hides every access key in text, whole or cut short. A prefix no longer
// than the one that holm itself shows is left as it is.
func Mask(text string) string {
	if !strings.Contains(text, keyStart) {
		return text
	}
	parts := strings.Split(text, keyStart)
	for i := 1; i < len(parts); i++ {
		rest := strings.TrimLeft(parts[i], alphabet)
		if len(keyStart)+len(parts[i])-len(rest) > shownLength {
			parts[i] = Masked + rest
		}
	}
	return strings.Join(parts, keyStart)
}

// MayBeIn reports whether Mask could find anything in text.
func MayBeIn(text []byte) bool { return bytes.Contains(text, []byte(keyStart)) }

var secretWords = []string{
	"password", "passwd", "passphrase", "secret", "credential", "authorization", "cookie",
	"apikey", "accesskey", "privatekey",
}

// NamesSecret reports whether an argument, flag or variable with this name
// usually holds a secret. "access_token" does; "max_tokens" does not.
func NamesSecret(name string) bool {
	name = strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
	for _, word := range secretWords {
		if strings.Contains(name, word) {
			return true
		}
	}
	return strings.HasSuffix(name, "token")
}
