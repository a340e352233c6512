// Package keys mints, hashes and verifies access keys, and keeps secrets out of
// text that is shown or stored.
package keys

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"io"
	"strings"
)

const (
	keyStart     = "steer_sk_"
	alphabet     = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	randomLength = 43 // 62^43 > 2^256
	shownLength  = 15
	hashScheme   = "sha256:"
)

// A Key is an agent's access key. Formatting one gives only its prefix.
type Key struct{ secret string }

// Mint returns a new random key.
func Mint() Key {
	secret := []byte(keyStart)
	for b := make([]byte, 1); len(secret) < len(keyStart)+randomLength; {
		rand.Read(b)
		// Drawing again, rather than wrapping round, keeps the letters equally likely.
		if i := int(b[0] % 64); i < len(alphabet) {
			secret = append(secret, alphabet[i])
		}
	}
	return Key{string(secret)}
}

// Reveal returns the key itself, for the one time that it is shown.
func (k Key) Reveal() string { return k.secret }

// Prefix returns the start of the key, by which an owner recognises it.
func (k Key) Prefix() string { return k.secret[:min(shownLength, len(k.secret))] + "..." }

// Format implements fmt.Formatter.
func (k Key) Format(f fmt.State, _ rune) { io.WriteString(f, k.Prefix()) }

// A Hash is the SHA-256 of a key. With 256 random bits there is nothing to
// guess, so a slow hash would add only delay.
type Hash [sha256.Size]byte

// HashOf returns the hash of what an agent presents as its key.
func HashOf(presented string) Hash { return sha256.Sum256(append(make([]byte, 0, 64), presented...)) }

// ParseHash reads the stored form. It reports false for any other scheme.
func ParseHash(stored string) (Hash, bool) {
	digits, ok := strings.CutPrefix(stored, hashScheme)
	sum, err := hex.DecodeString(digits)
	if !ok || err != nil || len(sum) != sha256.Size {
		return Hash{}, false
	}
	return Hash(sum), true
}

// String returns the stored form.
func (h Hash) String() string { return hashScheme + hex.EncodeToString(h[:]) }

// Equal compares in constant time.
func (h Hash) Equal(other Hash) bool { return subtle.ConstantTimeCompare(h[:], other[:]) == 1 }
