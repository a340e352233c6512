//go:build unix

package browser

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

func open(address string) error {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	} else if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
		return errors.New("there is no display")
	}
	cmd := exec.Command(opener, address)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C is not meant for the browser
	if err := cmd.Start(); err != nil {
		return err
	}
	go cmd.Wait()
	return nil
}
