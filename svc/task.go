package svc

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf16"
)

func taskScheduler(file, account, sid string) *Manager {
	name := "Steerholm-" + sid // all users' tasks share one set of names
	return &Manager{
		Name: "schtasks", File: file,
		define:  func(words []string, _ string) ([]byte, error) { return taskXML(words, account) },
		tool:    "schtasks",
		probe:   []string{"/Query"},
		enable:  []string{"/Create", "/TN", name, "/XML", file, "/F"},
		start:   []string{"/Run", "/TN", name},
		loaded:  []string{"/Query", "/TN", name},
		stop:    []string{"/End", "/TN", name},
		disable: []string{"/Delete", "/TN", name, "/F"},
	}
}

// A trigger for anyone's logon would need an administrator. By default a task
// runs at low priority, not on battery, and for at most three days.
const taskFormat = `<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>Steerholm</Description></RegistrationInfo>
  <Triggers><LogonTrigger><Enabled>true</Enabled><UserId>%[1]s</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="Owner"><UserId>%[1]s</UserId><LogonType>InteractiveToken</LogonType><RunLevel>LeastPrivilege</RunLevel></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="Owner"><Exec><Command>"%[2]s"</Command><Arguments>%[3]s</Arguments></Exec></Actions>
</Task>
`

// taskXML is in UTF-16, which is what schtasks reads. A task has its user's own PATH.
func taskXML(words []string, account string) (encoded []byte, err error) {
	if strings.Count(words[0], "%") > 1 {
		return nil, fmt.Errorf("a task would read part of %s as a %%VARIABLE%%; move holm to another folder", words[0])
	}
	if strings.ContainsAny(strings.Join(words[1:], ""), `% "`) {
		return nil, fmt.Errorf("the arguments %q would need quoting", words[1:])
	}
	text := fmt.Sprintf(taskFormat, xmlText(account), xmlText(words[0]), xmlText(strings.Join(words[1:], " ")))
	return binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\uFEFF"+text)))
}
