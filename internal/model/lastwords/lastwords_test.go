package lastwords

import (
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func read(output string) Log { return Read(output, NewMask(&corev1.Pod{}, nil)) }

const traceback = `Traceback (most recent call last):
  File "/app/api.py", line 18, in <module>
    settings = json.loads(options.config.read_text())
               ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
`

func TestSaid(t *testing.T) {
	for output, want := range map[string][]string{
		"":                           nil,
		"starting\nbye\n":            {"bye"},
		traceback + "KeyError: 'A'":  {"KeyError: 'A'"},
		"error 1\nerror 2\nerror 3":  {"error 3"},
		"FATAL\nat line 3\n>>> size": {"FATAL", "at line 3", ">>> size"},
		"panic: no key\n\ngoroutine 1 [running]:\nmain.fail(0x1)\n\t/src/main.go:9 +0x1d":  {"panic: no key"},
		"java.io.IOException: full\n\tat a.Error.b(Error.java:1)\n\t... 3 more\n":          {"java.io.IOException: full"},
		"flag provided but not defined: -x\nUsage:\n  -a\n  -b\n  -c\n  -d on error, stop": {"flag provided but not defined: -x"},
	} {
		if got := read(output).Said(); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}

func TestTroubles(t *testing.T) {
	for output, want := range map[string]Trouble{
		`mkdir() "/a" failed (30: Read-only file system)`:                      ReadOnly,
		"bind() to 0.0.0.0:80 failed (13: Permission denied)":                  LowPort,
		"chown: /a: Operation not permitted":                                   Permission,
		"getaddrinfo ENOTFOUND db":                                             Network,
		"FileNotFoundError: [Errno 2] No such file or directory: '/app.json'":  OwnInput,
		"runtime/cgo: pthread_create failed: Resource temporarily unavailable": Sandbox,
		"all is well": 0,
	} {
		var first Trouble
		for trouble := OwnInput; trouble >= ReadOnly; trouble-- {
			if read(output).Shows(trouble) {
				first = trouble
			}
		}
		if first != want {
			t.Errorf("%q shows %d, want %d", output, first, want)
		}
	}
}

func TestBlame(t *testing.T) {
	container := &corev1.Container{
		Command: []string{"python3", "api.py", "--workers=4"},
		Args:    []string{"serve", "--size", "64Mi", "-c", "max_conections=50", "--config", "/etc/app/app.json"},
		Env:     []corev1.EnvVar{{Name: "DEBUG", Value: "true"}, {Name: "PAGE_SIZE", Value: "twenty"}},
	}
	files := []File{{"/etc/app/site.conf", "listen 80;\n# gzip_level is old\ngzip_level 3;\n"}, {"/etc/app/app.json", "{\n,}"}}
	for output, want := range map[string]string{
		"usage: api.py [--size S]\napi.py: error: unrecognized arguments: --workers=4": "command[2]",
		"flag provided but not defined: -workers":                                      "command[2]",
		`FATAL: unrecognized configuration parameter "max_conections"`:                 "args[4]",
		"FATAL\n>>> 'size \"64Mi\"'\nmust be a memory value":                           "args[2]",
		traceback + "ValueError: invalid literal for int() with base 10: 'twenty'":     "env[1].value",
		"error: PAGE_SIZE must be a number":                                            "env[1].value",
		"error in /etc/app/site.conf:1":                                                "line 1 of /etc/app/site.conf",
		"Syntax error on line 3 of /etc/app/site.conf:\nInvalid command":               "line 3 of /etc/app/site.conf",
		"unknown setting 'gzip_level'":                                                 "line 3 of /etc/app/site.conf",
		traceback + "JSONDecodeError: Expecting property name: line 2 column 1":        "line 2 of /etc/app/app.json",
		"cannot load site.conf":                                                        "the file /etc/app/site.conf",
		"error in /etc/app/site.conf:99":                                               "the file /etc/app/site.conf",
		"api.py: cannot serve, and that is true":                                       "",
		"error: the workers-pool of 4 is empty":                                        "",
	} {
		culprit, _ := read(output).Blame(container, files)
		got := string(culprit.Field)
		if got == "" {
			got = culprit.What
		}
		if got != want {
			t.Errorf("%q blames %q, want %q", output, got, want)
		}
	}
}

func TestASecretIsMaskedInItsUsualEncodings(t *testing.T) {
	const secret = `p@ss <"word">/ünd+mehr`
	mask := NewMask(&corev1.Pod{}, []string{secret})
	forms := []string{secret, url.QueryEscape(secret), url.PathEscape(secret), hex.EncodeToString([]byte(secret)), `p@ss \u003c\"word\"\u003e/ünd+mehr`}
	for _, user := range []string{"", "a:", "ab:", "abc:"} {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(user+secret+"!")))
	}
	for _, form := range forms {
		if shown := mask.Hide("got " + form); len(shown) > len("got ***")+16 || !strings.Contains(shown, masked) {
			t.Errorf("%q is shown as %q", form, shown)
		}
	}
}

func TestAVariableThatIsNotSet(t *testing.T) {
	log := read("error: set DB_HOST or DB_URL")
	if got := log.Unset(func(name string) bool { return name == "DB_HOST" }); got != "DB_URL" {
		t.Errorf("got %q", got)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(traceback+"KeyError: 'a' in a.conf:2", "a\nb")
	f.Fuzz(func(t *testing.T, output, setting string) {
		log := read(output)
		culprit, found := log.Blame(&corev1.Container{Args: []string{setting}}, []File{{"/a.conf", setting}})
		if found && culprit.Line > strings.Count(setting, "\n")+1 {
			t.Errorf("there is no line %d", culprit.Line)
		}
		if said := strings.Join(log.Said(), " ") + log.Hint(); strings.ContainsAny(said, "\x1b\r\n") {
			t.Errorf("%q is not plain text", said)
		}
	})
}
