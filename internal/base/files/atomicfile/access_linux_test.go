package atomicfile

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAnAccessListSurvives(t *testing.T) {
	const attribute, nobody = "system.posix_acl_access", ^uint32(0)
	// The owner and user 1234 may read and write, and the group nothing.
	list := binary.LittleEndian.AppendUint32(nil, 2)
	for _, entry := range [][3]uint32{{1, 6, nobody}, {2, 6, 1234}, {4, 0, nobody}, {16, 6, nobody}, {32, 0, nobody}} {
		list = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(list, entry[0]|entry[1]<<16), entry[2])
	}
	file := filepath.Join(t.TempDir(), "a.yaml")
	if err := os.WriteFile(file, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setxattr(file, attribute, list, 0); err != nil {
		t.Skip("this file system has no access lists: ", err)
	}
	if err := Write(file, []byte("new")); err != nil {
		t.Fatal(err)
	}
	kept := make([]byte, len(list))
	_, err := unix.Getxattr(file, attribute, kept)
	if text, _ := os.ReadFile(file); err != nil || !slices.Equal(kept, list) || string(text) != "new" {
		t.Errorf("the file holds %q, and its list is %v (%v)", text, kept, err)
	}
}
