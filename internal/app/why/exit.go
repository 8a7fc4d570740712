package why

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
)

var exitCodes = map[int32]wording{
	0: {
		message: "the program finishes at once with exit code 0, and is restarted as it must keep running",
		help:    "run the server in the foreground; a bare shell ends at once. For work that ends, use a Job",
	},
	126: {
		message: "a command cannot be executed (exit code 126)", giveUpAfter: atOnce,
		help: "it lacks the execute bit, or the container's user may not run it",
	},
	127: {
		message: "a command or library is not found (exit code 127)", giveUpAfter: atOnce,
		help: "check the spelling and PATH, and that the image's last stage holds it",
	},
	132: {
		message: "the program hits an illegal instruction (SIGILL, exit code 132)", giveUpAfter: atOnce,
		help: "it is built for a newer CPU than the node's, or runs under emulation",
	},
	134: {message: "the program aborts (SIGABRT, exit code 134)", help: "a failed assertion or a full heap does this; the log should say which"},
	137: {
		message: "the program is killed (SIGKILL, exit code 137), with no sign of the memory limit or a probe", byPressure: true,
		help: "the node may have run out of memory, or a child process was killed for it: look for OOM in the node's events and kernel log",
	},
	139: {
		message: "the program crashes with a segmentation fault (SIGSEGV, exit code 139)",
		help:    "suspect a native library that does not suit the image, such as one for glibc on Alpine, or a bug in the program",
	},
	143: {
		message: "the program is told to stop (SIGTERM, exit code 143), with no sign of a probe",
		help:    "something in the container or on the node sends the signal: look at its wrapper script or supervisor",
	},
}

const readTheLog = "the cause is the program's own: read its log"

func exited(c *corev1.Container, end *corev1.ContainerStateTerminated) *symptom {
	w, known := exitCodes[end.ExitCode]
	switch {
	case end.ExitCode == 0 && end.FinishedAt.Sub(end.StartedAt.Time) > brief.warning:
		w.message = "the program finishes with exit code 0, and is restarted as it must keep running"
	case !known:
		w = wording{message: fmt.Sprintf("the program fails with exit code %d", end.ExitCode), help: readTheLog}
	}
	sym := &symptom{
		stage: stageContainer, status: check.CrashLoopBackOff, cause: containerExits,
		message: w.message, help: w.help, giveUpAfter: w.giveUpAfter, byPressure: w.byPressure,
	}
	if len(c.Command) > 0 && (end.ExitCode == 126 || end.ExitCode == 127) {
		sym.field = "command"
	}
	return sym
}

func outOfMemory(c *corev1.Container) *symptom {
	sym := &symptom{stage: stageContainer, status: check.OOMKilled, cause: oomKilled, field: "resources.limits.memory", firsthand: true}
	if limit := c.Resources.Limits.Memory(); limit.IsZero() {
		sym.message, sym.byPressure = "the container is killed as the node or pod runs out of memory (OOMKilled); it has no limit of its own", true
		sym.help = "set a memory request as large as what it uses, so that it gets a node with room"
	} else {
		sym.message = fmt.Sprintf("the container is killed for using more than its memory limit of %s (OOMKilled)", limit)
		sym.help = "raise the limit, or lower the program's heap or cache. If it dies later each time the limit is raised, it leaks"
	}
	return sym
}

// lastWords are the lines with which runtimes and loaders give up. Their
// messages replace that of the exit code.
var lastWords = []wording{
	{
		pattern: `exec format error`,
		message: "the program cannot be executed (exec format error): it is built for another CPU architecture, or is a script without #!",
		help:    "build the image for the node's platform, or add the #! line", giveUpAfter: atOnce,
	},
	{
		pattern: `^exec (\S+\.(?:sh|bash|py|rb|pl)): no such file or directory`, giveUpAfter: atOnce,
		message: "the interpreter of the script ${1} is not found: it has Windows line endings (CRLF), or its #! line names a program that the image lacks",
		help:    "convert it to LF line endings, or correct the #! line",
	},
	{
		pattern: `^exec( \S+): no such file or directory|exec (?:user|container) process.*no such file or directory`, giveUpAfter: atOnce,
		message: "the command${1} exists, but not its dynamic loader or, if it is a script, its interpreter (no such file or directory)",
		help:    "a binary built for glibc does not run on Alpine or scratch: link it statically. A script may have Windows line endings",
	},
	{
		pattern: `error (?:while )?loading shared librar(?:y|ies:) ([^\s:]+)`, message: "the program needs the library ${1}, which the image lacks",
		help: "install it in the image's last stage", giveUpAfter: atOnce,
	},
}
