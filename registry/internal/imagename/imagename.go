// Package imagename explains why the kubelet refuses an image name.
package imagename

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
)

// nameParts is a name cut at its separators, whether or not it is valid.
type nameParts struct {
	host, path, tag, digest string
	tagged, digested        bool
}

func splitName(name string) nameParts {
	var p nameParts
	name, p.digest, p.digested = strings.Cut(name, "@")
	if first, rest, ok := strings.Cut(name, "/"); ok &&
		(first == "localhost" || strings.ContainsAny(first, ".:")) {
		p.host, name = first, rest
	}
	p.path, p.tag, p.tagged = strings.Cut(name, ":")
	return p
}

func (p nameParts) String() string {
	name := p.path
	if p.host != "" {
		name = p.host + "/" + name
	}
	if p.tagged {
		name += ":" + p.tag
	}
	if p.digested {
		name += "@" + p.digest
	}
	return name
}

func validName(name string) bool {
	_, err := reference.ParseNormalizedNamed(name)
	return err == nil
}

// Explain names the first fault, and suggests a valid name if it can mend them all.
func Explain(name string) (cause, suggestion string) {
	cause, mended := diagnoseName(name)
	for range 6 {
		if mended == "" {
			break
		}
		if validName(mended) {
			return cause, mended
		}
		_, mended = diagnoseName(mended)
	}
	return cause, ""
}

func diagnoseName(name string) (cause, mended string) {
	scheme, rest, hasScheme := strings.Cut(name, "://")
	switch {
	case strings.TrimSpace(name) == "":
		return "it is empty", ""
	case strings.Contains(name, "$"), strings.Contains(name, "{{"), strings.ContainsAny(name, "<>"):
		return "it holds a placeholder that was not filled in", ""
	case strings.TrimSpace(name) != name:
		return "it starts or ends with whitespace", strings.TrimSpace(name)
	case strings.ContainsFunc(name, unicode.IsSpace):
		closed := strings.NewReplacer(": ", ":", " :", ":", "/ ", "/", " /", "/", " @", "@", "@ ", "@").Replace(name)
		if closed == name {
			closed = ""
		}
		return "it contains whitespace", closed
	case strings.Trim(name, `"'`) != name:
		return "it includes quotation marks", strings.Trim(name, `"'`)
	case hasScheme && isWord(scheme):
		return fmt.Sprintf("it starts with the scheme %q, and image names have none", scheme+"://"), rest
	case len(name) == 64 && isHex(name):
		return "it is an image ID, which registries do not know", ""
	}
	p := splitName(name)
	for _, diagnose := range []func(nameParts) (string, string){diagnoseHost, diagnosePath, diagnoseTag, diagnoseDigest} {
		if cause, mended = diagnose(p); cause != "" {
			return cause, mended
		}
	}
	return "it does not have the form [host/]path[:tag][@digest]", ""
}

func diagnoseHost(p nameParts) (cause, mended string) {
	if p.host == "" || validName(p.host+"/a") {
		return "", ""
	}
	if _, port, ok := strings.Cut(p.host, ":"); ok && !strings.HasPrefix(p.host, "[") &&
		(port == "" || strings.Trim(port, "0123456789") != "") {
		return "the port of the registry is not a number", ""
	}
	return "the registry is not a valid host name", ""
}

func diagnosePath(p nameParts) (cause, mended string) {
	components := strings.Split(p.path, "/")
	switch kept := strings.FieldsFunc(p.path, func(r rune) bool { return r == '/' }); {
	case len(kept) == 0:
		return "it has no repository name", ""
	case strings.HasPrefix(p.path, "/") && p.host == "":
		return "it starts with a slash, as if the registry were left empty", ""
	case len(kept) != len(components):
		p.path = strings.Join(kept, "/")
		return "the repository path has a stray slash", p.String()
	case strings.ToLower(p.path) != p.path && (p.host != "" || !validName(p.path)): // "MyOrg/app" names a host
		p.path = strings.ToLower(p.path)
		return "the repository path has upper-case letters", p.String()
	case len(p.path) > reference.RepositoryNameTotalLengthMax:
		return "the repository path is longer than 255 characters", ""
	}
	if r, found := firstOutside(p.path, "._-/"); found {
		return fmt.Sprintf("the repository path contains %q", r), ""
	}
	if !validName("a.a/" + strings.ToLower(p.path)) {
		return "each part of the repository path must start and end with a letter or digit, with no run of mixed separators", ""
	}
	return "", ""
}

func diagnoseTag(p nameParts) (cause, mended string) {
	switch {
	case !p.tagged:
		return "", ""
	case p.tag == "":
		p.tagged = false
		if !p.digested {
			return "the tag is empty", "" // dropping the colon would quietly mean "latest"
		}
		return "the tag is empty", p.String()
	case strings.Contains(p.tag, "sha256:") && !p.digested:
		at := strings.Index(p.tag, "sha256:")
		p.tag, p.digest, p.digested = strings.TrimSuffix(p.tag[:at], ":"), p.tag[at:], true
		p.tagged = p.tag != ""
		return `the digest must follow "@", not ":"`, p.String()
	case strings.Contains(p.tag, ":"):
		first, second, _ := strings.Cut(p.tag, ":")
		if first != second && first != "" {
			return "it has more than one tag", ""
		}
		p.tag = second
		return "it has more than one tag", p.String()
	case strings.Contains(p.tag, "+"):
		p.tag = strings.ReplaceAll(p.tag, "+", "_")
		return `the tag contains "+"`, p.String()
	case strings.Contains(p.tag, "/"):
		p.tag = strings.ReplaceAll(p.tag, "/", "-")
		return `the tag contains "/"`, p.String()
	case p.tag[0] == '-' || p.tag[0] == '.':
		return fmt.Sprintf("the tag starts with %q", p.tag[:1]), ""
	case len(p.tag) > 128:
		return "the tag is longer than 128 characters", ""
	}
	if r, found := firstOutside(p.tag, "._-"); found {
		return fmt.Sprintf("the tag contains %q", r), ""
	}
	return "", ""
}

func diagnoseDigest(p nameParts) (cause, mended string) {
	if !p.digested {
		return "", ""
	}
	name, hex, hasAlgorithm := strings.Cut(p.digest, ":")
	algorithm := digest.Algorithm(name)
	switch {
	case p.digest == "":
		return "the digest is empty", ""
	case !hasAlgorithm && isHex(p.digest) && len(p.digest) >= 12:
		p.digest = "sha256:" + p.digest
		return `the digest lacks its "sha256:" prefix`, p.String()
	case !hasAlgorithm && !p.tagged:
		p.tag, p.tagged, p.digested = p.digest, true, false
		return `a tag must follow ":", not "@"`, p.String()
	case strings.ToLower(p.digest) != p.digest:
		p.digest = strings.ToLower(p.digest)
		return "the digest has upper-case letters", p.String()
	case !algorithm.Available():
		return `the digest does not start with "sha256:"`, ""
	case strings.HasPrefix(hex, name+":"):
		p.digest = hex
		return "the digest repeats its prefix", p.String()
	case !isHex(hex):
		return "the digest is not hexadecimal", ""
	case len(hex) != 2*algorithm.Size():
		return fmt.Sprintf("the digest has %d digits, not %d", len(hex), 2*algorithm.Size()), ""
	}
	return "", ""
}

// firstOutside finds a character that is neither an ASCII letter, a digit nor in extra.
func firstOutside(text, extra string) (string, bool) {
	for _, r := range text {
		alphanumeric := r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
		if !alphanumeric && !strings.ContainsRune(extra, r) {
			return string(r), true
		}
	}
	return "", false
}

func isWord(text string) bool {
	_, found := firstOutside(text, "-+")
	return text != "" && !found
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }
