package heap

import "testing"

// What is refused here was refused by OpenJDK 17, Node.js 20 and Go 1.26.
var examples = []struct {
	parse   func(string) (Setting, bool)
	text    string
	bytes   int64
	refused bool
	meant   string
}{
	{JVM, "-Xmx512M", 512 << 20, false, ""},
	{JVM, "-Xmx0x20000000", 512 << 20, false, ""},
	{JVM, "-Xmx1t", 1 << 40, false, ""},
	{JVM, "-Xms0", 0, false, ""},
	{JVM, "-Xmx512Mi", 0, true, "-Xmx512m"},
	{JVM, "-Xmx512MB", 0, true, "-Xmx512m"},
	{JVM, "-Xmx=512m", 0, true, "-Xmx512m"},
	{JVM, "-Xmx1.5g", 0, true, "-Xmx1536m"},
	{JVM, "-Xmx512", 512, true, "-Xmx512m"},
	{JVM, "-Xms512", 512, true, "-Xms512m"},
	{JVM, "-Xss1Mi", 0, true, ""},
	{JVM, "-XX:MaxRAMPercentage=75", 0, false, ""},
	{JVM, "-XX:MaxRAMPercentage=75%", 0, true, "-XX:MaxRAMPercentage=75"},
	{JVM, "-XX:MaxRAMPercentage=150", 0, true, ""},
	{JVM, "-Xmx${HEAP}", 0, false, ""},
	{JVM, "-Xmns64m", 0, false, ""},
	{Node, "--max_old_space_size=512", 512 << 20, false, ""},
	{Node, "--max-old-space-size=", 0, false, ""},
	{Node, "--max-old-space-size=-1", 0, false, ""},
	{Node, "--max-old-space-size=1Gi", 0, true, "--max-old-space-size=1024"},
	{Node, "--max-old-space-size=0x10", 0, true, ""},
	{Go, "512MiB", 512 << 20, false, ""},
	{Go, "512", 512, false, ""},
	{Go, "off", 0, false, ""},
	{Go, "OFF", 0, true, ""},
	{Go, "512Mi", 0, true, "512MiB"},
	{Go, "512MB", 0, true, "512MiB"},
	{Go, "1.5GiB", 0, true, "1536MiB"},
}

func TestSettings(t *testing.T) {
	for _, e := range examples {
		if got, _ := e.parse(e.text); got.Bytes != e.bytes || (got.Fault != "") != e.refused || got.Meant != e.meant {
			t.Errorf("%s: got %+v", e.text, got)
		}
	}
}

func FuzzSettings(f *testing.F) {
	for _, e := range examples {
		f.Add(e.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if n, _ := DotNet(text); n < 0 {
			t.Errorf("DotNet(%q) = %d", text, n)
		}
		for _, parse := range []func(string) (Setting, bool){JVM, Node, Go} {
			setting, _ := parse(text)
			if setting.Bytes < 0 {
				t.Errorf("%q overflows: %+v", text, setting)
			}
			if setting.Meant == "" {
				continue
			}
			if mended, ok := parse(setting.Meant); !ok || mended.Fault != "" || setting.Fault == "" {
				t.Errorf("%+v is mended to %+v", setting, mended)
			}
		}
	})
}
