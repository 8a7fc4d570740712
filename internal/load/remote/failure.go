package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
)

// Part is a part of a source's address.
type Part string

// The parts that a source can show to be wrong.
const (
	NamePart    Part = "name"
	VersionPart Part = "version"
)

// Failure says why a source was not fetched. It quotes no login, and nothing that a
// server said but versions and names.
type Failure struct {
	// Absent is what the source is known not to have. If it is empty, kcheck could not look.
	Absent Part
	// Cause is a clause, and Remedy says what to do.
	Cause, Remedy string
}

// statusError is an HTTP status other than 200.
type statusError int

func (s statusError) Error() string { return egress.StatusName(int(s)) }

// contentError is an answer that cannot be used. Its text is kcheck's own.
type contentError string

func (c contentError) Error() string { return string(c) }

func tooLarge(what string, limit int64) error {
	return contentError(fmt.Sprintf("%s is larger than the limit of %d MiB", what, limit>>20))
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return refusal.StatusCode
	}
	status, _ := errors.AsType[statusError](err)
	return int(status)
}

// unreachable words an error that proves nothing about what a host holds.
func unreachable(host string, err error) *Failure {
	const tryMirror = "try again, or name a mirror with --mirror"
	say := func(cause, remedy string) *Failure { return &Failure{Cause: host + " " + cause, Remedy: remedy} }
	if content, ok := errors.AsType[contentError](err); ok {
		return say("gave no usable answer: "+string(content), "check the source's address, and what is stored there")
	}
	if refusal, ok := errors.AsType[egress.Refusal](err); ok {
		return say("was not asked: "+string(refusal), "use an https address, or allow plain HTTP with --plain-http "+host)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return say("has a certificate that is not trusted", "pass its CA with --registry-ca")
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return say("could not be found in DNS", "check the source's address and this machine's network, or name a mirror with --mirror")
	}
	if disk, ok := errors.AsType[storeError](err); ok {
		return &Failure{Cause: disk.Error(), Remedy: "set KCHECK_CACHE_DIR to a folder with room"}
	}
	switch status := statusOf(err); {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return say("refused access, or has no such source", "check the name, and log in with helm registry login, helm repo add or docker login")
	case status == http.StatusNotFound:
		return say("has no such source, or hides it", "check the source's address, and log in if it is private")
	case status != 0:
		return say("answered "+egress.StatusName(status), tryMirror)
	case errors.Is(err, context.DeadlineExceeded):
		return say("did not answer in time", "raise --registry-timeout, or name a mirror with --mirror")
	}
	return say("could not be reached", tryMirror)
}

// firstAnswer tries the mirrors and then the source itself. Only the source can show that
// something does not exist, since a mirror may hold a part of it.
func (f *Fetcher) firstAnswer(host string, try func(egress.Endpoint) (Fetched, *Failure)) (fetched Fetched, failure *Failure) {
	var lacking *Failure
	for _, endpoint := range f.options.Network.Endpoints(host) {
		if fetched, failure = try(endpoint); failure == nil {
			return fetched, nil
		}
		if endpoint.Mirror && failure.Absent == VersionPart {
			lacking = failure
		}
	}
	if lacking != nil && failure.Absent == "" {
		return fetched, &Failure{Cause: failure.Cause + ", and in its mirror " + lacking.Cause, Remedy: lacking.Remedy}
	}
	return fetched, failure
}
