package proc

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"
)

const lingerWord = "print-arguments-and-linger"

func init() {
	if len(os.Args) > 1 && os.Args[1] == lingerWord {
		fmt.Printf("%q\n", os.Args[2:])
		time.Sleep(time.Hour)
	}
}

// The batch file passes its arguments on as npx.cmd does, to a grandchild that ignores the end of its input.
func TestBatchFileGetsItsArgumentsAndEndsWithItsChild(t *testing.T) {
	self, _ := os.Executable()
	file := filepath.Join(t.TempDir(), "a b&c.cmd")
	if err := os.WriteFile(file, []byte(`@"`+self+`" `+lingerWord+" %*\r\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	p, err := Start(Spec{Command: `'` + file + `' -y 'a&b' '' 'C:\a b\' '$x|y'`})
	if err != nil {
		t.Fatal(err)
	}
	defer closeAll(p.Stdout, p.Stderr)
	out := bufio.NewReader(p.Stdout)
	if line, _ := out.ReadString('\n'); line != fmt.Sprintf("%q\n", []string{"-y", "a&b", "", `C:\a b\`, "$x|y"}) {
		t.Errorf("got %s", line)
	}
	p.Stop()
	io.Copy(io.Discard, out) // which ends only when the grandchild has
}
