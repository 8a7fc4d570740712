// Package lastwords reads what a program wrote before it failed: which lines tell
// why, what kind of trouble they name, and which of its settings. It knows the
// words of kernels and language runtimes, and of no particular program.
package lastwords

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
)

var patterns memo.Map[string, *regexp.Regexp]

// compiled keeps regular expressions out of every other command's start-up. Case does not count in them.
func compiled(pattern string) *regexp.Regexp {
	return patterns.Get(pattern, func() *regexp.Regexp { return regexp.MustCompile("(?i)" + pattern) })
}

// Log is a program's output, in lines that are safe to print. None is empty.
type Log []string

// Read masks a program's output, and splits it.
func Read(output string, mask *Mask) Log {
	const longestLine = 300
	var log Log
	for line := range strings.Lines(mask.Hide(output)) {
		line = strings.TrimRight(line, " \t\r\n")
		if line != "" {
			log = append(log, escape.Line(suggest.Shortened(strings.ReplaceAll(line, "\t", "    "), longestLine)))
		}
	}
	return log
}

const (
	complaint = `error|fatal|panic|exception|fail|cannot|can't|could ?n.t|unable|denied|not found|no such|emerg|alert\b|crit|` +
		`invalid|illegal|unknown|unrecogni[sz]ed|refused|missing|required|not defined|not permitted|\bbad\b`
	// frame is a line of a stack trace or of a usage text, which names much that is not at fault.
	frame = `^\s+(at |file "|from |/\S+:\d+|\.\.\. \d+ )|^\S+\([0-9a-fx?{}., ]*\)$|^goroutine \d|^traceback |^\s*usage:`
)

// complains reports that a line sounds like a failure. Healthy programs speak of failures too, at a lower level.
func complains(line string) bool {
	const lowLevel = `(?-i:\b(WARN(ING)?|INFO|NOTICE|DEBUG)\b)|(\[|level"?[=:] ?"?)(warn(ing)?|info|notice|debug)\b|\b(warning|notice):`
	return compiled(complaint).MatchString(line) && !compiled(lowLevel).MatchString(line)
}

// words drops stack frames. Other indented lines stay, since some programs explain themselves there.
func (log Log) words() Log {
	var kept Log
	for i, line := range log {
		// Python shows the source of each frame below it.
		source := i > 0 && line[0] == ' ' && strings.HasPrefix(log[i-1], `  File "`) || strings.Trim(line, " ^~") == ""
		if !source && !compiled(frame).MatchString(line) {
			kept = append(kept, line)
		}
	}
	return kept
}

// telling finds the last line that sounds like a failure, or else the last of all.
func (log Log) telling() int {
	for _, indented := range []bool{false, true} {
		for i, line := range slices.Backward(log) {
			if (line[0] == ' ') == indented && complains(line) {
				return i
			}
		}
	}
	return len(log) - 1
}

// Telling gives the one line that best says why the program failed, or "".
func (log Log) Telling() string {
	if words := log.words(); len(words) > 0 {
		return strings.TrimSpace(words[words.telling()])
	}
	return ""
}

// Said gives that line with the few around it that belong to it.
func (log Log) Said() []string {
	const mostBefore, mostAfter = 2, 3
	words := log.words()
	if len(words) == 0 {
		return nil
	}
	at := words.telling()
	first, end := at, at+1
	for i := at - 1; i >= max(0, at-mostBefore); i-- {
		if complains(words[i]) {
			first = i
		}
	}
	if len(words)-end <= mostAfter {
		end = len(words)
	}
	var said []string
	for _, line := range words[first:end] {
		said = append(said, strings.TrimSpace(line))
	}
	// Of a complaint that is repeated, the last stays.
	slices.Reverse(said)
	said = slices.CompactFunc(said, alike)
	slices.Reverse(said)
	return said
}

// Complains reports whether any line sounds like a failure.
func (log Log) Complains() bool { return complains(log.Telling()) }

// ending is the part of the log in which the cause is sought: what it said, and the last lines.
func (log Log) ending() []string {
	const last = 5
	words := log.words()
	return slices.Concat(log.Said(), words[max(0, len(words)-last):])
}

// SameAs reports whether two runs failed with the same words, whatever their times and process numbers.
func (log Log) SameAs(other Log) bool { return alike(log.Telling(), other.Telling()) }

func alike(a, b string) bool {
	return compiled(`\d+`).ReplaceAllString(a, "") == compiled(`\d+`).ReplaceAllString(b, "")
}

// Trouble is a usual suspect.
type Trouble int

// The troubles, the more specific first.
const (
	ReadOnly Trouble = iota + 1
	LowPort
	Permission
	PortInUse
	Heap
	Network
	ServiceLink
	// Sandbox is what an engine's system call filter or a rehearsal's caps may cause.
	Sandbox
	// Deadline is a time limit of the program's own.
	Deadline
	// OwnInput is a file, flag or value that the program cannot make sense of.
	OwnInput
)

var troubles = map[Trouble]struct{ pattern, help string }{
	ReadOnly: {`read-only file ?system|EROFS`, "it writes to a read-only path: mount an emptyDir there"},
	LowPort: {
		`(bind|listen|socket).*permission denied|permission denied.*(bind|listen|socket)|listen EACCES`,
		"a user other than root may not listen below port 1024: use a higher port",
	},
	Permission: {
		`permission denied|EACCES|not permitted|EPERM|AccessDenied|not writ(e)?able`,
		"the container's user lacks a right: check runAsUser, and fsGroup for volumes",
	},
	PortInUse: {`address already in use|EADDRINUSE`, "the containers of a pod share their ports, and with hostNetwork the node's"},
	Heap:      {`OutOfMemoryError|out of memory|MemoryError|cannot allocate memory`, "the runtime's heap is full: raise it, and the memory limit with it"},
	Network: {
		`connection refused|ECONNREFUSED|no such host|\bENOTFOUND|UnknownHost|could not translate host|cannot connect|could not connect|host not found|` +
			`name or service not known|name resolution|(not|n't|to) resolve|unreachable|bad address|timed out|i/o timeout|ETIMEDOUT`,
		"it cannot reach something that it needs: check that address, and the pods behind it",
	},
	ServiceLink: {
		`tcp://\d+\.\d+\.\d+\.\d+:\d+`,
		"a Service of the namespace sets a variable that the program takes for its own: set enableServiceLinks: false",
	},
	Sandbox: {
		`(unshare|clone|namespace|io_uring|keyctl|bpf|perf_event|personality|mempolicy|mbind|sandbox).*(not permitted|not implemented|EPERM|ENOSYS)|` +
			`(fork|thread).*(resource temporarily unavailable|EAGAIN)|illegal instruction|too many open files|max_map_count|\b(AVX|SSE)\d*\b`, "",
	},
	Deadline: {`time(d)?[ -]?out|deadline|giving up|gave up`, ""},
	OwnInput: {
		`pars(e|ing)\b|syntax|decode|unmarshal|unrecogni[sz]ed|unknown (directive|option|flag|argument|field|key)|invalid (value|option|argument|literal)|` +
			`not defined|KeyError|no module named|no such file`, "",
	},
}

// Shows reports whether the end of the log names a trouble.
func (log Log) Shows(trouble Trouble) bool {
	return slices.ContainsFunc(log.ending(), compiled(troubles[trouble].pattern).MatchString)
}

// Hint gives help for the first trouble that the log shows, or "".
func (log Log) Hint() string {
	for trouble := ReadOnly; trouble <= ServiceLink; trouble++ {
		if log.Shows(trouble) {
			return troubles[trouble].help
		}
	}
	return ""
}

// Mentions reports whether the end of the log has a text, other than as part of a longer word.
func (log Log) Mentions(text string) bool {
	return slices.ContainsFunc(log.ending(), func(line string) bool { return HasWord(line, text) })
}

// HasWord reports whether a text stands in a line, other than as part of a longer word.
func HasWord(line, word string) bool {
	inWord := func(c byte) bool { return c == '_' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' }
	joins := func(at, step int) bool {
		if at >= 0 && at < len(line) && line[at] == '-' {
			at += step
		}
		return at >= 0 && at < len(line) && inWord(line[at])
	}
	for from := 0; word != ""; from++ {
		i := strings.Index(line[from:], word)
		if i < 0 {
			break
		}
		from += i
		if !joins(from-1, -1) && !joins(from+len(word), 1) {
			return true
		}
	}
	return false
}
