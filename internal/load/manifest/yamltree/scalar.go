package yamltree

import (
	"encoding/json"
	"strconv"
	"strings"
)

// resolve types an unquoted scalar by YAML 1.1, as kubectl does. It fails on
// the forms that are best left to the library.
func resolve(text string) (kind Kind, value string, ok bool) {
	switch c := text[0]; {
	case c >= '0' && c <= '9', c == '-', c == '+', c == '.':
		return resolveNumber(text)
	case len(text) > len("false"):
		return String, text, true
	}
	switch text {
	case "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return Bool, "true", true
	case "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return Bool, "false", true
	case "~", "null", "Null", "NULL":
		return Null, "", true
	}
	return String, text, text != "<<"
}

func resolveNumber(text string) (kind Kind, value string, ok bool) {
	digits := true
	for i := range len(text) {
		c := text[i]
		digits = digits && c >= '0' && c <= '9'
		if !numberBytes[c] {
			unsigned := strings.TrimLeft(text, "+-")
			return String, text, !strings.EqualFold(unsigned, ".inf") && !strings.EqualFold(unsigned, ".nan")
		}
	}
	const safeDigits = 18
	if digits && len(text) <= safeDigits && (text[0] != '0' || len(text) == 1) {
		return Number, text, true
	}
	if strings.Contains(text, "_") || strings.HasPrefix(strings.TrimPrefix(text, "-"), "0b") {
		return Null, "", false
	}
	if whole, err := strconv.ParseInt(text, 0, 64); err == nil {
		return Number, strconv.FormatInt(whole, 10), true
	}
	if _, err := strconv.ParseUint(text, 0, 64); err == nil {
		return Null, "", false
	}
	if fraction, err := strconv.ParseFloat(text, 64); err == nil {
		return Number, formatFloat(fraction), true
	}
	return String, text, true
}

var numberBytes = byteSet("0123456789abcdefABCDEFxXoO+-._")

func byteSet(members string) (set [256]bool) {
	for i := range len(members) {
		set[members[i]] = true
	}
	return set
}

// formatFloat writes a finite number as kubectl sends it, so 80.0 is 80.
func formatFloat(value float64) string {
	text, err := json.Marshal(value)
	if err != nil || value == 0 {
		return "0"
	}
	return string(text)
}

// Extent gives the bytes of text that hold a scalar or key that starts at
// offset and reads as value, without its anchor or tag. A scalar that runs
// over several lines ends with its first.
func Extent(text string, offset int, value string) (start, end int) {
	for offset < len(text) && (text[offset] == '&' || text[offset] == '!') {
		length := strings.IndexAny(text[offset:], " \n")
		if length < 0 || text[offset+length] == '\n' {
			break
		}
		offset = skipSpaces(text, offset+length)
	}
	rest := text[offset:]
	switch {
	case rest == "":
		return offset, offset
	case rest[0] == '"' || rest[0] == '\'':
		return offset, offset + quotedLength(rest)
	}
	word := strings.IndexAny(rest, " \t\n,]}")
	if word < 0 {
		word = len(rest)
	}
	word = len(strings.TrimSuffix(rest[:word], ":"))
	line, _, _ := strings.Cut(value, "\n")
	switch {
	case len(line) >= word && strings.HasPrefix(rest, line):
		return offset, offset + len(line)
	case word > 0 && strings.HasPrefix(value, rest[:word]+" "):
		line, _, _ = strings.Cut(rest, "\n")
		return offset, offset + len(strings.TrimRight(line, " "))
	default:
		return offset, offset + word
	}
}

func quotedLength(text string) int {
	quote := text[0]
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n':
			return i
		case c == '\\' && quote == '"' && !strings.HasPrefix(text[i+1:], "\n"),
			c == '\'' && quote == '\'' && strings.HasPrefix(text[i+1:], "'"):
			i++
		case c == quote:
			return i + 1
		}
	}
	return len(text)
}

func skipSpaces(text string, pos int) int {
	for pos < len(text) && text[pos] == ' ' {
		pos++
	}
	return pos
}
