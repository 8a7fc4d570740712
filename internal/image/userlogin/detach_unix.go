//go:build unix

package userlogin

import (
	"os/exec"
	"syscall"
)

// detach leaves a helper no terminal to prompt on, and ends its children with it.
func detach(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}
