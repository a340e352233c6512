package cli

var clientCommands []*command
