package browser

import "golang.org/x/sys/windows"

// open calls the system directly: "cmd /c start" would read the URL as a command line.
func open(address string) error {
	return windows.ShellExecute(0, windows.StringToUTF16Ptr("open"), windows.StringToUTF16Ptr(address), nil, nil, windows.SW_SHOWNORMAL)
}
