package main

import (
	"context"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type readArgs struct {
	Path string `json:"path" jsonschema:"the file's absolute path"`
}

type writeArgs struct {
	Path string `json:"path" jsonschema:"the file's absolute path"`
	Text string `json:"text"`
}

// serveFiles is an MCP server on stdio. It checks nothing, so whatever the
// agent is refused, holm has refused.
func serveFiles(ctx context.Context) error {
	server := mcp.NewServer(&mcp.Implementation{Name: "files", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "read_file", Description: "Read a text file."},
		func(_ context.Context, _ *mcp.CallToolRequest, args readArgs) (*mcp.CallToolResult, any, error) {
			text, err := os.ReadFile(args.Path)
			return textResult(string(text)), nil, err
		})
	mcp.AddTool(server, &mcp.Tool{Name: "write_file", Description: "Replace a text file."},
		func(_ context.Context, _ *mcp.CallToolRequest, args writeArgs) (*mcp.CallToolResult, any, error) {
			return textResult("written"), nil, os.WriteFile(args.Path, []byte(args.Text), 0o600)
		})
	return server.Run(ctx, &mcp.StdioTransport{})
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}
