package userlogin

import (
	"os/exec"
	"syscall"
)

// detach leaves a helper no console to prompt on.
func detach(command *exec.Cmd) {
	const createNoWindow = 0x08000000
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: createNoWindow}
}
