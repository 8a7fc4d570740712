package registry

import "strings"

// challenge is one way to log in that a WWW-Authenticate header offers.
type challenge struct {
	// scheme and the names of parameters are in lower case.
	scheme     string
	parameters map[string]string
}

// bestChallenge prefers Bearer to Basic, as containerd does, and knows no others.
// go-containerregistry takes the first, and reads challenges only from a ping.
func bestChallenge(headers []string) (best challenge, ok bool) {
	for _, header := range headers {
		for _, offered := range parseChallenges(header) {
			switch offered.scheme {
			case "bearer":
				return offered, true
			case "basic":
				best, ok = offered, true
			}
		}
	}
	return best, ok
}

// parseChallenges reads a header of RFC 9110, section 11.6.1. It also accepts
// unquoted URLs, which some registries send.
func parseChallenges(header string) []challenge {
	var challenges []challenge
	for {
		header = strings.TrimLeft(header, " \t,")
		if header == "" {
			return challenges
		}
		word, rest := cutBefore(header, " \t,=")
		word = strings.ToLower(word)
		rest, isParameter := strings.CutPrefix(strings.TrimLeft(rest, " \t"), "=")
		if !isParameter {
			challenges = append(challenges, challenge{scheme: word, parameters: map[string]string{}})
			header = rest
			continue
		}
		var value string
		value, header = cutValue(strings.TrimLeft(rest, " \t"))
		if len(challenges) > 0 {
			challenges[len(challenges)-1].parameters[word] = value
		}
	}
}

func cutValue(text string) (value, rest string) {
	if !strings.HasPrefix(text, `"`) {
		return cutBefore(text, " \t,")
	}
	var unquoted strings.Builder
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			return unquoted.String(), text[i+1:]
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		unquoted.WriteByte(text[i])
	}
	return unquoted.String(), ""
}

func cutBefore(text, separators string) (before, rest string) {
	if at := strings.IndexAny(text, separators); at >= 0 {
		return text[:at], text[at:]
	}
	return text, ""
}
