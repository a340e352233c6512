package cli

var updateCommands []*command
