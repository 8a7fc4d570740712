package agent

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	sampleEvery = 40 * time.Millisecond
	// Adding up shared pages is dear, so it is done at every so many samples, and only after some work.
	weighEvery = 3
	clockTick  = 10 * time.Millisecond
)

// meter samples the processes of the PID namespace that the agent has joined.
type meter struct {
	started atomic.Bool
	mu      sync.Mutex
	usage   Usage
	// weighedAt is the CPU time when the pages were last added up.
	weighedAt time.Duration
}

func (m *meter) read() Usage {
	if !m.started.Swap(true) {
		m.sample(0, true)
		go m.run()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usage
}

func (m *meter) run() {
	for n, last := 1, time.Now(); ; n++ {
		time.Sleep(sampleEvery)
		now := time.Now()
		// Nobody knows what happened while the agent itself was kept waiting.
		m.sample(min(now.Sub(last), 2*sampleEvery), n%weighEvery == 0)
		last = now
	}
}

func (m *meter) sample(elapsed time.Duration, weigh bool) {
	weigh = weigh && (m.usage.Peak == 0 || m.usage.CPU > m.weighedAt)
	if weigh {
		m.weighedAt = m.usage.CPU
	}
	var busy bool
	var cpu time.Duration
	var together, largest int64
	for _, pid := range numbered("/proc") {
		if pid == strconv.Itoa(os.Getpid()) {
			continue
		}
		process := "/proc/" + pid
		busy = busy || isBusy(process)
		_, ticks := parseStat(text(process + "/stat"))
		cpu += time.Duration(ticks) * clockTick
		largest = max(largest, kibibytes(text(process+"/status"), "VmHWM:"))
		if weigh {
			together += kibibytes(text(process+"/smaps_rollup"), "Pss:")
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !busy {
		m.usage.Idle += elapsed
	}
	m.usage.CPU, m.usage.Peak = max(m.usage.CPU, cpu), max(m.usage.Peak, together<<10, largest<<10)
}

func isBusy(process string) bool {
	for _, thread := range numbered(process + "/task") {
		if state, _ := parseStat(text(process + "/task/" + thread + "/stat")); state == "R" || state == "D" {
			return true
		}
	}
	return false
}

// parseStat reads proc_pid_stat(5). The ticks include those of children that have ended.
func parseStat(stat string) (state string, ticks int64) {
	const firstTime, times = 11, 4
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) < firstTime+times {
		return "", 0
	}
	for _, field := range fields[firstTime : firstTime+times] {
		n, _ := strconv.ParseInt(field, 10, 64)
		ticks += n
	}
	return fields[0], ticks
}

func kibibytes(table, name string) int64 {
	_, rest, _ := strings.Cut(table, "\n"+name)
	amount, _, _ := strings.Cut(rest, "kB")
	n, _ := strconv.ParseInt(strings.TrimSpace(amount), 10, 64)
	return n
}

// text is empty for a process that has just ended.
func text(file string) string {
	content, _ := os.ReadFile(file)
	return string(content)
}

func numbered(folder string) []string {
	entries, _ := os.ReadDir(folder)
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); name[0] >= '0' && name[0] <= '9' {
			names = append(names, name)
		}
	}
	return names
}

// killContainer ends process 1 when the agent exits. No signal from inside its
// namespace can do that, but the kernel kills a process whose tracer asked for it.
func killContainer() {
	runtime.LockOSThread()
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, 1, 0, unix.PTRACE_O_EXITKILL, 0, 0)
}
