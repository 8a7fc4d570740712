// Package heap reads the memory settings of language runtimes as the runtimes
// themselves do.
package heap

import (
	"math"
	"strconv"
	"strings"
)

// Kind is what a setting bounds.
type Kind int

// The kinds of setting.
const (
	// Other is a size that only matters if it is malformed.
	Other Kind = iota
	Maximum
	Initial
)

// Setting is one flag or value.
type Setting struct {
	Kind Kind
	// Text is as written.
	Text string
	// Bytes is 0 if it sets no bound.
	Bytes int64
	// Fault is a clause that says why the runtime refuses it, and Meant is
	// what the author probably wanted, if that is plain.
	Fault, Meant string
}

const mebibyte = 1 << 20

// unfinished reports that a shell or a template has yet to fill in the text.
func unfinished(text string) bool { return strings.ContainsAny(text, "$`{<@") }

// scaled reads a whole number and multiplies it, stopping at the largest size.
func scaled(digits string, base int, unit int64) (int64, bool) {
	n, err := strconv.ParseUint(digits, base, 64)
	if err != nil {
		return 0, false
	}
	if n > uint64(math.MaxInt64/unit) {
		return math.MaxInt64, true
	}
	return int64(n) * unit, true
}

// meantMebibytes reads a size in any usual spelling, such as 1.5g, 512Mi or 2GB.
func meantMebibytes(text string) (string, bool) {
	text = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(strings.TrimPrefix(text, "=")), "b"), "i")
	unit := 1.0
	if number, ok := strings.CutSuffix(text, "g"); ok {
		text, unit = number, 1024
	} else {
		text = strings.TrimSuffix(text, "m")
	}
	n, err := strconv.ParseFloat(text, 64)
	n *= unit
	return strconv.FormatFloat(math.Round(n), 'f', 0, 64), err == nil && n >= 8 && n < 1<<24
}

// Node reads one option of Node.js.
func Node(option string) (Setting, bool) {
	name, value, _ := strings.Cut(option, "=")
	if strings.ReplaceAll(name, "_", "-") != "--max-old-space-size" || value == "" || value[0] == '-' || unfinished(value) {
		return Setting{}, false
	}
	setting, ok := Setting{Kind: Maximum, Text: option}, false
	if setting.Bytes, ok = scaled(strings.TrimPrefix(value, "+"), 10, mebibyte); !ok {
		setting.Fault = "it takes a whole number of MiB, with no unit"
		if size, ok := meantMebibytes(value); ok {
			setting.Meant = name + "=" + size
		}
	}
	return setting, true
}

// Go reads the value of GOMEMLIMIT.
func Go(value string) (Setting, bool) {
	if value == "" || value == "off" || unfinished(value) {
		return Setting{}, false
	}
	digits, unit := strings.TrimSuffix(value, "B"), int64(1)
	for i, suffix := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if number, ok := strings.CutSuffix(value, suffix); ok {
			digits, unit = number, 1<<(10*(i+1))
		}
	}
	setting, ok := Setting{Kind: Maximum, Text: value}, false
	if setting.Bytes, ok = scaled(strings.TrimPrefix(digits, "+"), 10, unit); !ok {
		setting.Fault = "it takes a whole number with B, KiB, MiB, GiB or TiB"
		if size, ok := meantMebibytes(value); ok {
			setting.Meant = size + "MiB"
		}
	}
	return setting, true
}

// DotNet reads a number in one of .NET's GC variables, which are hexadecimal.
func DotNet(value string) (int64, bool) {
	return scaled(strings.TrimPrefix(strings.ToLower(value), "0x"), 16, 1)
}
