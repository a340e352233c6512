package statefs

import (
	"io/fs"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"
)

func defaultLocation() (string, error) {
	appData, err := os.UserConfigDir()
	return filepath.Join(appData, "steerholm"), err
}

// makePrivateDir gives the directory a protected DACL that names only this
// user. Everything inside inherits it, since file modes mean nothing here.
func makePrivateDir(location string) error {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return err
	}
	private, err := windows.SecurityDescriptorFromString("D:P(A;OICI;FA;;;" + user.User.Sid.String() + ")")
	if err != nil {
		return err
	}
	name, err := windows.UTF16PtrFromString(location)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(location), dirMode); err != nil {
		return err
	}
	attributes := windows.SecurityAttributes{SecurityDescriptor: private}
	attributes.Length = uint32(unsafe.Sizeof(attributes))
	if err := windows.CreateDirectory(name, &attributes); err != windows.ERROR_ALREADY_EXISTS {
		return err
	}
	dacl, _, err := private.DACL()
	if err != nil {
		return err
	}
	const what = windows.DACL_SECURITY_INFORMATION | windows.PROTECTED_DACL_SECURITY_INFORMATION
	return windows.SetNamedSecurityInfo(location, windows.SE_FILE_OBJECT, what, nil, nil, dacl, nil)
}

func tighten(*os.Root, string, fs.DirEntry) error { return nil }

func setMode(*os.File, fs.FileMode) error { return nil }

// syncDir has nothing to do: Windows cannot flush a directory, and NTFS journals renames.
func syncDir(*os.Root, string) error { return nil }

func lockFile(f *os.File) error {
	const how = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(f.Fd()), how, 0, 1, 0, new(windows.Overlapped))
	if err == windows.ERROR_LOCK_VIOLATION {
		return ErrLocked
	}
	return err
}

func unlockFile(f *os.File) {
	windows.UnlockFileEx(windows.Handle(f.Fd()), 0, 1, 0, new(windows.Overlapped))
}
