package catalog

import (
	"testing"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
)

func TestParamHeader(t *testing.T) {
	headers := items(Tools, `[{"name":"t","inputSchema":{"properties":{"o":{"properties":{"a":{"x-mcp-header":"region"},"b":{}}}}}}]`)[0].Headers
	if len(headers) != 1 || headers[0].Name != "Mcp-Param-Region" {
		t.Fatalf("got %+v", headers)
	}
	for _, c := range []struct{ value, sent, agrees, differs string }{
		{`"\u0061"`, "a", "a", "A"},
		{`"1"`, "1", "1", "1.0"},
		{`true`, "true", "true", "1"},
		{`4.2e1`, "42", "42.0", "43"},
		{`9007199254740993`, "9007199254740993", "9007199254740993", "9007199254740992"},
		{`null`, "", "", ""},
		{`["a"]`, "", "", "a"},
	} {
		h, args := headers[0], wire.Value(`{"a":"outer","o":{"a":`+c.value+`}}`)
		sent, present := h.Value(args)
		if sent != c.sent || present != (c.sent != "") || h.Agrees(c.agrees, args) != present || h.Agrees(c.differs, args) {
			t.Errorf("%+v: sent as %q, %v", c, sent, present)
		}
	}
}
