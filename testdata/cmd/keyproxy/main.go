// Keyproxy puts an agent's key on each request, for test clients that cannot
// send one. It prints its URL, and serves until it is ended.
//
//	HOLM_KEY=KEY keyproxy URL
package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: HOLM_KEY=KEY keyproxy URL")
	}
	target, err := url.Parse(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("listening on http://%s%s\n", listener.Addr(), target.Path)
	log.Fatal(http.Serve(listener, &httputil.ReverseProxy{
		// Host and Origin stay as they came, so that holm is the one to judge them.
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
			r.Out.Header.Set("Authorization", "Bearer "+os.Getenv("HOLM_KEY"))
			// net/http closes a request's body when the response begins, which would
			// break a quick stream while the transport still looks for the body's end.
			if r.Out.Body != nil {
				body, _ := io.ReadAll(r.Out.Body)
				r.Out.Body = io.NopCloser(bytes.NewReader(body))
			}
		},
		Transport:     &http.Transport{},
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // clients hang up on streams as a matter of course
	}))
}
