package heap

import (
	"strconv"
	"strings"
)

var jvmSizes = []struct {
	prefix string
	kind   Kind
}{
	{"-Xmx", Maximum}, {"-XX:MaxHeapSize=", Maximum}, {"-Xms", Initial}, {"-XX:InitialHeapSize=", Initial},
	{"-Xmn", Other}, {"-Xss", Other}, {"-XX:MaxMetaspaceSize=", Other}, {"-XX:MetaspaceSize=", Other},
	{"-XX:MaxDirectMemorySize=", Other}, {"-XX:ReservedCodeCacheSize=", Other}, {"-XX:MaxRAM=", Other},
}

// JVM reads one option of a Java virtual machine.
func JVM(option string) (Setting, bool) {
	if !strings.HasPrefix(option, "-X") || unfinished(option) {
		return Setting{}, false
	}
	if name, value, _ := strings.Cut(option, "="); name == "-XX:MaxRAMPercentage" || name == "-XX:MinRAMPercentage" || name == "-XX:InitialRAMPercentage" {
		return jvmPercentage(name, value), true
	}
	for _, flag := range jvmSizes {
		value, ok := strings.CutPrefix(option, flag.prefix)
		// OpenJ9 has flags that begin alike, such as -Xmns and -Xsso.
		if !ok || value != "" && value[0] >= 'A' && !strings.HasSuffix(flag.prefix, "=") {
			continue
		}
		setting := Setting{Kind: flag.kind, Text: option}
		switch setting.Bytes, ok = jvmSize(value); {
		case !ok:
			setting.Fault = "a size is a whole number with k, m or g"
		case flag.kind == Maximum && setting.Bytes < 2*mebibyte, flag.kind == Initial && setting.Bytes > 0 && setting.Bytes < 8<<10:
			setting.Fault = "that is too small a heap, and a number with no unit counts bytes"
		}
		if size, ok := meantMebibytes(value); ok && setting.Fault != "" {
			setting.Meant = flag.prefix + size + "m"
		}
		return setting, true
	}
	return Setting{}, false
}

func jvmSize(text string) (int64, bool) {
	text = strings.ToLower(text)
	base, unit := 10, int64(1)
	if digits, ok := strings.CutPrefix(text, "0x"); ok {
		text, base = digits, 16
	}
	for i, suffix := range []string{"k", "m", "g", "t"} {
		if digits, ok := strings.CutSuffix(text, suffix); ok {
			text, unit = digits, 1<<(10*(i+1))
			break
		}
	}
	return scaled(text, base, unit)
}

func jvmPercentage(name, value string) Setting {
	setting := Setting{Text: name + "=" + value}
	number, marked := strings.CutSuffix(value, "%")
	percent, err := strconv.ParseFloat(number, 64)
	valid := err == nil && percent >= 0 && percent <= 100
	if marked || !valid {
		setting.Fault = "it takes a number from 0 to 100, with no % sign"
	}
	if marked && valid {
		setting.Meant = name + "=" + number
	}
	return setting
}
