package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func echoCommand(flag string) *exec.Cmd {
	self, _ := os.Executable()
	return exec.Command(self, "echo", flag)
}

func pooledClient() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
}

// runFloor is the least that a gateway on net/http can do: no key, policy, log
// or parsing. It only swaps ids, so that callers can share the server.
func runFloor(args []string) error {
	exchange, err := floorTo(args[0])
	if err != nil {
		return err
	}
	var lastID atomic.Uint64
	return listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := make([]byte, r.ContentLength+1)
		io.ReadFull(r.Body, body[:r.ContentLength])
		body[r.ContentLength] = '\n'
		theirs, _ := idOf(body)
		if len(theirs) == 0 {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		ours := strconv.AppendUint(nil, lastID.Add(1), 10)
		answer := withID(exchange(string(ours), withID(body, ours)), theirs)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
		w.Write(answer)
	}))
}

func withID(message, id []byte) []byte {
	old, start := idOf(message)
	return slices.Concat(message[:start], id, message[start+len(old):])
}

func floorTo(server string) (exchange func(id string, request []byte) []byte, err error) {
	if strings.HasPrefix(server, "http") {
		client := pooledClient()
		return func(_ string, request []byte) []byte {
			response, err := client.Post(server, "application/json", bytes.NewReader(request))
			if err != nil {
				return nil
			}
			defer response.Body.Close()
			answer, _ := io.ReadAll(response.Body)
			return answer
		}, nil
	}
	cmd := echoCommand(server)
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	var mu sync.Mutex
	waiting := map[string]chan []byte{}
	go func() {
		in := bufio.NewReaderSize(stdout, 64<<10)
		for line, err := in.ReadBytes('\n'); err == nil; line, err = in.ReadBytes('\n') {
			id, _ := idOf(line)
			mu.Lock()
			waiting[string(id)] <- line
			delete(waiting, string(id))
			mu.Unlock()
		}
	}()
	return func(id string, request []byte) []byte {
		answer := make(chan []byte, 1)
		mu.Lock()
		waiting[id] = answer
		mu.Unlock()
		stdin.Write(request)
		return <-answer
	}, cmd.Start()
}

// runSDK is the plainest gateway on go-sdk's typed API, with no key, policy or log.
func runSDK(args []string) error {
	var transport mcp.Transport = &mcp.CommandTransport{Command: echoCommand(args[0])}
	if strings.HasPrefix(args[0], "http") {
		transport = &mcp.StreamableClientTransport{Endpoint: args[0], HTTPClient: pooledClient()}
	}
	ctx, identity := context.Background(), &mcp.Implementation{Name: "sdk", Version: "1"}
	upstream, err := mcp.NewClient(identity, nil).Connect(ctx, transport, nil)
	if err != nil {
		return err
	}
	gateway := mcp.NewServer(identity, nil)
	for tool, err := range upstream.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		gateway.AddTool(tool, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return upstream.CallTool(ctx, &mcp.CallToolParams{Name: r.Params.Name, Arguments: r.Params.Arguments})
		})
	}
	options := &mcp.StreamableHTTPOptions{Stateless: args[1] == "true", JSONResponse: true}
	return listen(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return gateway }, options))
}
