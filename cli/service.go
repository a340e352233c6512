package cli

var serviceCommands []*command
