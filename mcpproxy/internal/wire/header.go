package wire

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"
)

// MCP's HTTP headers, in the spelling that net/http uses as a key.
const (
	HeaderSession     = "Mcp-Session-Id"
	HeaderVersion     = "Mcp-Protocol-Version"
	HeaderMethod      = "Mcp-Method"
	HeaderName        = "Mcp-Name"
	HeaderParamPrefix = "Mcp-Param-"
)

// Text that cannot stand in a header as it is travels as base64 between these.
const base64Start, base64End = "=?base64?", "?="

// NameKey returns the parameter that Mcp-Name mirrors for a method, or "".
func NameKey(method string) string {
	switch method {
	case "tools/call", "prompts/get":
		return "name"
	case "resources/read":
		return "uri"
	}
	return ""
}

// EncodeHeader returns text as the value of Mcp-Name or an Mcp-Param header.
func EncodeHeader(text string) string {
	if _, wrapped := unwrap(text); !wrapped && plainHeader(text) && text == strings.Trim(text, " \t") {
		return text
	}
	return base64Start + base64.StdEncoding.EncodeToString([]byte(text)) + base64End
}

// DecodeHeader undoes EncodeHeader. It reports false for a malformed value.
func DecodeHeader(value string) (text string, ok bool) {
	if !plainHeader(value) {
		return "", false
	}
	encoded, wrapped := unwrap(value)
	if !wrapped {
		return value, true
	}
	b, err := base64.StdEncoding.Strict().DecodeString(encoded)
	return string(b), err == nil && utf8.Valid(b)
}

func unwrap(value string) (inner string, wrapped bool) {
	inner, starts := strings.CutPrefix(value, base64Start)
	return strings.TrimSuffix(inner, base64End), starts && strings.HasSuffix(value, base64End)
}

func plainHeader(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return r > '~' || r < ' ' && r != '\t' })
}
