package mcpproxy

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"time"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
)

const (
	macSize = 16
	// stateLifetime is how long an agent has to gather the input that a server asked for.
	stateLifetime = time.Hour
)

// A signer is the secret with which the daemon knows again what it handed to an
// agent. So it stores nothing, and what it handed out survives a restart.
type signer []byte

var tokenEncoding = base64.RawURLEncoding.Strict()

// seal returns a token that carries payload and is valid only with the same bindings.
func (s signer) seal(payload []byte, bindings ...string) string {
	return tokenEncoding.EncodeToString(append(s.mac(payload, bindings), payload...))
}

func (s signer) open(token string, bindings ...string) (payload []byte, ok bool) {
	raw, err := tokenEncoding.DecodeString(token)
	if err != nil || len(raw) < macSize || !hmac.Equal(raw[:macSize], s.mac(raw[macSize:], bindings)) {
		return nil, false
	}
	return raw[macSize:], true
}

func (s signer) mac(payload []byte, bindings []string) []byte {
	text := make([]byte, 0, 256)
	for _, binding := range bindings {
		text = append(binary.AppendUvarint(text, uint64(len(binding))), binding...)
	}
	h := hmac.New(sha256.New, s)
	h.Write(append(text, payload...))
	return h.Sum(nil)[:macSize]
}

// A session is what a legacy agent agreed on in initialize. All of it is in its id.
type session struct {
	id                    string
	revision              string
	sampling, elicitation bool
	// seen lets a stream that opens later tell whether a list has changed since.
	seen listVersions
}

// A session id's payload is a nonce, the revision, a byte for each capability, and the list versions.
const (
	nonceSize   = 12
	sessionSize = nonceSize + len(wire.Modern) + 2 + len(listVersions{})*len(listVersion{})
)

func (s signer) sealSession(a *agent, agreed session) string {
	payload := make([]byte, nonceSize, sessionSize)
	rand.Read(payload)
	payload = append(payload, agreed.revision...)
	payload, _ = binary.Append(payload, binary.BigEndian, []bool{agreed.sampling, agreed.elicitation})
	for _, version := range agreed.seen {
		payload = append(payload, version[:]...)
	}
	return s.seal(payload, "session", a.ID, a.KeyHash)
}

func (s signer) openSession(a *agent, id string) (session, bool) {
	payload, ok := s.open(id, "session", a.ID, a.KeyHash)
	if !ok || len(payload) != sessionSize {
		return session{}, false
	}
	revision, rest := payload[nonceSize:][:len(wire.Modern)], payload[nonceSize+len(wire.Modern):]
	opened := session{id: id, revision: string(revision), sampling: rest[0] == 1, elicitation: rest[1] == 1}
	for list := range opened.seen {
		opened.seen[list] = listVersion(rest[2+list*len(listVersion{}):])
	}
	return opened, true
}

// sealState ties a server's requestState to one call of one agent. The server
// sees only holm, so it cannot tell whose state it is handed.
func (s signer) sealState(identity []string, state wire.Value, now time.Time) string {
	expiry := binary.BigEndian.AppendUint64(nil, uint64(now.Add(stateLifetime).Unix()))
	return s.seal(append(expiry, state...), slices.Insert(identity, 0, "state")...)
}

func (s signer) openState(identity []string, token string, now time.Time) (wire.Value, bool) {
	payload, ok := s.open(token, slices.Insert(identity, 0, "state")...)
	if !ok || now.Unix() > int64(binary.BigEndian.Uint64(payload)) {
		return nil, false
	}
	return payload[8:], true
}
