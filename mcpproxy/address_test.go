package mcpproxy

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"testing"

	"github.com/steerholm/holm/statefs"
)

func TestURLFitsTheCertificate(t *testing.T) {
	for _, c := range []struct{ bound, allowed, certified, want string }{
		{"0.0.0.0", "", "", "http://127.0.0.1:1/mcp"},
		{"::1", "a.example", "", "http://[::1]:1/mcp"},
		{"fe80::1%en0", "", "", "http://[fe80::1%25en0]:1/mcp"},
		{"127.0.0.1", "", "127.0.0.1", "https://127.0.0.1:1/mcp"},
		{"::", "", "localhost", "https://localhost:1/mcp"},
		{"0.0.0.0", "", "a.example", "https://a.example:1/mcp"},
		{"192.0.2.1", "", "*.a.example", "https://192.0.2.1:1/mcp"},
		{"127.0.0.1", "b.a.example", "*.a.example", "https://b.a.example:1/mcp"},
		{"127.0.0.1", "", "a.example", "https://127.0.0.1:1/mcp"}, // that name would get 403
	} {
		e := statefs.Endpoint{Host: c.bound, Port: 1, AllowHosts: []string{c.allowed}, TLSCert: c.certified}
		var certificate *tls.Certificate
		if c.certified != "" {
			certificate = &tls.Certificate{Leaf: &x509.Certificate{DNSNames: []string{c.certified}, IPAddresses: []net.IP{net.ParseIP(c.certified)}}}
		}
		if got := endpointURL(e, c.bound, certificate); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
