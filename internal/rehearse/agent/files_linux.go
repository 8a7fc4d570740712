package agent

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

func write(folder string, files []File) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range files {
		if err := create(root, file); err != nil {
			return err
		}
	}
	return nil
}

func create(root *os.Root, file File) error {
	var err error
	switch file.Mode.Type() {
	case fs.ModeSymlink:
		return root.Symlink(string(file.Data), file.Path)
	case fs.ModeDir:
		err = root.MkdirAll(file.Path, 0o755)
	default:
		err = root.WriteFile(file.Path, file.Data, 0o600)
	}
	if err != nil {
		return err
	}
	return errors.Join(root.Chown(file.Path, file.UID, file.GID), root.Chmod(file.Path, file.Mode))
}

// prepareSubPath relies on os.Root, which follows no link out of the volume.
func prepareSubPath(volume, subPath string) error {
	root, err := os.OpenRoot(volume)
	if err != nil {
		return err
	}
	defer root.Close()
	top, err := root.Stat(".")
	if err != nil {
		return err
	}
	reached := "."
	for step := range strings.SplitSeq(path.Clean(subPath), "/") {
		reached = path.Join(reached, step)
		_, err := root.Stat(reached)
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.Join(root.Mkdir(reached, 0o755), root.Chmod(reached, top.Mode()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func diskUsed(folder string) int64 {
	const blockSize = 512
	var total int64
	// Files come and go while the program runs.
	_ = filepath.Walk(folder, func(_ string, info fs.FileInfo, _ error) error {
		if info == nil {
			return nil
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			total += stat.Blocks * blockSize
		}
		return nil
	})
	return total
}
