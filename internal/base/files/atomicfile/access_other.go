//go:build !linux

package atomicfile

import (
	"io/fs"
	"os"
)

// copyAccess cannot see this system's access lists, so no other file is ever alike.
func copyAccess(*os.File, string, fs.FileInfo) bool { return false }
