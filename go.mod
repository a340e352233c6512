module github.com/steerholm/holm

go 1.26.0

require (
	github.com/modelcontextprotocol/go-sdk v1.9.1
	golang.org/x/sys v0.51.0
)
