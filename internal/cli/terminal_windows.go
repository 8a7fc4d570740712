package cli

import (
	"os"

	"golang.org/x/sys/windows"
)

// enableEscapes is needed by the classic console, which prints them otherwise.
func enableEscapes(file *os.File) bool {
	console := windows.Handle(file.Fd())
	var mode uint32
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
