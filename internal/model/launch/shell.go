package launch

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// IsShell reports whether a program is a POSIX shell.
func IsShell(program string) bool {
	return slices.Contains([]string{"sh", "bash", "ash", "dash", "ksh", "zsh"}, program)
}

// Script is the plain start of what `sh -c` is given: simple commands, joined
// by "&&", ";" or line breaks. It is no shell parser, and stops at anything else.
type Script struct {
	Steps []Step
	// Complete means that the steps are all of it.
	Complete bool
	// Detached means that all of it is one command, sent to the background with "&".
	Detached bool
	// Extra are the items after the script, which only become $0, $1 and so on.
	Extra Command
}

// Step is one simple command. Its words stand where the script does.
type Step struct {
	Command Command
	// Exec means that it replaces the shell.
	Exec bool
	// Chained means that the next step runs only if this one succeeds.
	Chained bool
}

// Script reads the command as `sh -c SCRIPT`. A login or interactive shell does
// not count, since its profile may change anything.
func (c Command) Script() (Script, bool) {
	if !IsShell(c.Program()) {
		return Script{}, false
	}
	inline := false
	for i := 1; i < len(c); i++ {
		flags, isFlag := strings.CutPrefix(c[i].Text, "-")
		switch {
		case c[i].Unknown, !isFlag && !inline:
			return Script{}, false
		case !isFlag:
			script := parseScript(c[i])
			script.Extra = c[i+1:]
			return script, true
		case flags != "-" && strings.Trim(flags, "ceuvx") != "":
			return Script{}, false
		}
		inline = inline || strings.Contains(flags, "c")
	}
	return Script{}, false
}

var keywords = strings.Fields("if for while until case select function time coproc ! { [[")

type scriptParser struct {
	origin Word
	script Script
	step   Step
	word   strings.Builder
	// open is set within a word, and unknown if the shell will expand that word.
	open, unknown bool
}

func parseScript(origin Word) Script {
	p := &scriptParser{origin: origin}
	text := strings.TrimSuffix(strings.TrimSpace(origin.Text), "|| exit 1")
	for i := 0; i < len(text); i++ {
		switch c, rest := text[i], text[i+1:]; {
		case c == ' ' || c == '\t':
			p.endWord()
		case c == '\\' && strings.HasPrefix(rest, "\n"):
			i++
		case c == '#' && !p.open:
			comment, _, _ := strings.Cut(rest, "\n")
			i += len(comment)
		case c == ';' || c == '\n', c == '&' && strings.HasPrefix(rest, "&"):
			if c == '&' {
				i++
			}
			if !p.endStep(c == '&') {
				return p.script
			}
		case c == '\'' || c == '"':
			quoted, _, closed := strings.Cut(rest, string(c))
			if !closed || c == '"' && (strings.ContainsAny(quoted, "`\\") || strings.Contains(quoted, "$(")) {
				return p.script
			}
			p.word.WriteString(quoted)
			p.open, p.unknown = true, p.unknown || c == '"' && strings.Contains(quoted, "$")
			i += len(quoted) + 1
		case c == '&' && rest == "" && len(p.script.Steps) == 0:
			p.script.Detached = p.endStep(false) && len(p.script.Steps) == 1
			p.script.Steps = nil
			return p.script
		case strings.IndexByte("&|()<`\\", c) >= 0:
			return p.script
		default:
			p.word.WriteByte(c)
			p.open, p.unknown = true, p.unknown || strings.IndexByte("$*?[{~>", c) >= 0
		}
	}
	p.script.Complete = p.endStep(false)
	return p.script
}

func (p *scriptParser) endWord() {
	if !p.open {
		return
	}
	word := p.origin
	word.Text, word.Unknown = p.word.String(), p.unknown
	if len(p.step.Command) == 0 && word.Text == "exec" {
		p.step.Exec = true
	} else {
		p.step.Command = append(p.step.Command, word)
	}
	p.word.Reset()
	p.open, p.unknown = false, false
}

// endStep reports whether the step was a simple command.
func (p *scriptParser) endStep(chained bool) bool {
	p.endWord()
	step := p.step
	p.step, step.Chained = Step{}, chained
	if len(step.Command) == 0 {
		return !step.Exec
	}
	if first := step.Command[0].Text; slices.Contains(keywords, first) || strings.Contains(first, "=") || strings.HasPrefix(first, "-") {
		return false
	}
	p.script.Steps = append(p.script.Steps, step)
	return true
}

// forever is short enough that sums of it do not overflow.
const forever = 24 * time.Hour

// Pause gives how long the command sleeps, if it is a plain `sleep`.
func (c Command) Pause() (time.Duration, bool) {
	if c.Program() != "sleep" || len(c) != 2 {
		return 0, false
	}
	if c[1].Text == "infinity" {
		return forever, true
	}
	seconds, err := strconv.ParseUint(strings.TrimSuffix(c[1].Text, "s"), 10, 32)
	return min(time.Duration(seconds)*time.Second, forever), err == nil
}

// Main gives the first step that does more than print or wait, and how long
// the script sleeps before it. It is decisive if the script fails with it.
func (s Script) Main() (main Command, delay time.Duration, decisive bool) {
	for i, step := range s.Steps {
		if pause, ok := step.Command.Pause(); ok {
			delay += pause
			continue
		}
		redirects := slices.ContainsFunc(step.Command, func(w Word) bool { return w.Unknown && strings.Contains(w.Text, ">") })
		if !redirects && slices.Contains([]string{"echo", "printf", "set", "true"}, step.Command[0].Text) {
			continue
		}
		unchained := slices.ContainsFunc(s.Steps[i:len(s.Steps)-1], func(later Step) bool { return !later.Chained })
		return step.Command, delay, step.Exec || s.Complete && !unchained
	}
	return nil, delay, false
}

// Wrapped gives the command that an init process or env goes on to run.
func (c Command) Wrapped() (Command, bool) {
	switch c.Program() {
	case "tini", "tini-static", "dumb-init", "env":
	default:
		return nil, false
	}
	for i := 1; i < len(c); i++ {
		switch text := c[i].Text; {
		case text == "--":
		case c[i].Unknown || strings.HasPrefix(text, "-") || strings.Contains(text, "="):
			return nil, false
		default:
			return c[i:], true
		}
	}
	return nil, false
}

// Effective looks through wrappers and shells, to the last command of a plain script.
func (c Command) Effective() Command {
	for {
		if inner, ok := c.Wrapped(); ok {
			c = inner
		} else if script, ok := c.Script(); ok && script.Complete && len(script.Steps) > 0 {
			c = script.Steps[len(script.Steps)-1].Command
		} else {
			return c
		}
	}
}
