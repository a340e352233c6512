package statefs

import (
	"path/filepath"
	"testing"

	"golang.org/x/sys/windows"
)

func TestOnlyTheUserHasAccess(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	location := filepath.Join(t.TempDir(), "state")
	d, err := Open(location)
	check(err)
	defer d.Close()
	me, err := windows.GetCurrentProcessToken().GetTokenUser()
	check(err)
	want := func(private bool) {
		t.Helper()
		for _, name := range []string{".", schemaFile} {
			has, err := windows.GetNamedSecurityInfo(d.Path(name), windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
			check(err)
			if namesOnly(has, me.User.Sid) != private {
				t.Errorf("%s has %v", name, has)
			}
		}
	}
	want(true)

	everyone, err := windows.SecurityDescriptorFromString("D:(A;;FA;;;WD)")
	check(err)
	dacl, _, _ := everyone.DACL()
	for _, name := range []string{schemaFile, "."} {
		check(windows.SetNamedSecurityInfo(d.Path(name), windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION, nil, nil, dacl, nil))
	}
	want(false)
	again, err := Open(location)
	check(err)
	again.Close()
	want(true)
}
