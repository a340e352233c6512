package wire

import (
	"strings"
	"testing"
)

// BenchmarkRead times each reading of a call with a MiB of source code in it.
func BenchmarkRead(b *testing.B) {
	const source = `if (größe.wert > 0.5) {\n\tprint(\"\u00e9t\u00e9 \\ 日本語…\");\n}\n`
	text := Value(`"` + strings.Repeat(source, 1<<20/len(source)) + `"`)
	call := []byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"write","arguments":{"text":` + string(text) + `}}}`)
	for name, read := range map[string]func(){
		"parse":  func() { Parse(call) },
		"split":  func() { Value(call).Object() },
		"decode": func() { text.Text() },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(call)))
			for b.Loop() {
				read()
			}
		})
	}
}
