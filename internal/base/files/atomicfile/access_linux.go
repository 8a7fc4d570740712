package atomicfile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

const accessList = "system.posix_acl_access"

// copyAccess gives a new file the owner, access list and other attributes of an
// old one. It reports whether the new one can then take its place unnoticed.
func copyAccess(file *os.File, old string, info fs.FileInfo) bool {
	const largestAttribute = 64 << 10
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || stat.Nlink > 1 || file.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		return false
	}
	buffer, has := make([]byte, largestAttribute), make([]byte, largestAttribute)
	size, err := syscall.Listxattr(old, buffer)
	if err != nil {
		return errors.Is(err, syscall.ENOTSUP)
	}
	_ = syscall.Removexattr(file.Name(), accessList) // It may have got one from its folder.
	for name := range strings.FieldsFuncSeq(string(buffer[:size]), func(c rune) bool { return c == 0 }) {
		size, err := syscall.Getxattr(old, name, buffer)
		if err != nil {
			return false
		}
		// A security label is mostly right already, and may not be set.
		if n, err := syscall.Getxattr(file.Name(), name, has); err == nil && bytes.Equal(has[:n], buffer[:size]) {
			continue
		}
		if syscall.Setxattr(file.Name(), name, buffer[:size], 0) != nil {
			return false
		}
	}
	return true
}
