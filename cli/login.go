package cli

var loginCommands []*command
