// Package standin plays the cluster around a rehearsed pod: its DNS and its API server.
package standin

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/net/publicsuffix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
)

// Place is what a host name stands for. With no field set, the real pod may reach it and a rehearsal cannot.
type Place struct {
	APIServer bool
	Service   *corev1.Service
	// Host is the name of one pod behind a headless Service, if the name has one.
	Host string
	// Absent is the Service that the name means, if neither the deploy nor the cluster has it.
	Absent *object.Ref
}

// Exact finds the Service of a fully qualified name.
func Exact(facts *check.Facts, name string) Place {
	rest, inCluster := strings.CutSuffix(name, "."+plan.Domain)
	labels := strings.Split(rest, ".")
	if !inCluster || len(labels) < 2 || len(labels) > 3 {
		return Place{}
	}
	if rest == "kubernetes.default" {
		return Place{APIServer: true}
	}
	ref := object.Ref{Kind: "Service", Namespace: labels[len(labels)-1], Name: labels[len(labels)-2]}
	found := cluster.Get[*corev1.Service](facts.Cluster, ref.Namespace, ref.Name)
	switch {
	case found.Present() && len(labels) == 3 && plan.Headless(found.Value):
		return Place{Service: found.Value, Host: labels[0]}
	case found.Present() && len(labels) == 2:
		return Place{Service: found.Value}
	case found.Absent() && !mayBeMade(facts, ref):
		return Place{Absent: &ref}
	}
	return Place{}
}

// mayBeMade reports that an operator may make the Service. They name theirs after the resource that asks for it.
func mayBeMade(facts *check.Facts, service object.Ref) bool {
	if _, gap := facts.Scope.Environment.GapIn(service.Namespace); gap {
		return true
	}
	return slices.ContainsFunc(Around(facts), func(o *object.Object) bool {
		_, custom := o.Value.(*unstructured.Unstructured)
		return custom && (strings.Contains(service.Name, o.Name()) || strings.Contains(service.Name, strings.ToLower(o.GVK.Kind)))
	})
}

// Around lists the objects of the scope and of its environment.
func Around(facts *check.Facts) []*object.Object {
	objects := slices.Concat(facts.Scope.Objects, facts.Scope.Neighbours)
	if environment := facts.Scope.Environment; environment != nil {
		objects = append(objects, environment.Objects...)
	}
	return objects
}

// Meant finds what a program means by a name, which its resolver tries in each search domain.
func Meant(facts *check.Facts, name string, search []string) Place {
	for _, domain := range search {
		if place := Exact(facts, name+"."+domain); place.Service != nil || place.APIServer {
			return place
		}
	}
	labels := strings.Split(name, ".")
	_, public := publicsuffix.PublicSuffix(name)
	switch {
	case len(search) == 0 || strings.HasSuffix(name, "."+plan.Domain):
		return Exact(facts, name)
	case len(labels) == 1:
		return Exact(facts, name+"."+search[0])
	case labels[len(labels)-1] == "svc":
		return Exact(facts, name+".cluster.local")
	case len(labels) == 2 && !public && cluster.Get[*corev1.Namespace](facts.Cluster, "", labels[1]).Present():
		return Exact(facts, name+"."+plan.Domain)
	}
	return Place{}
}

// Typed recovers the name that a program asked for from a query that its resolver made of it.
// Earlier holds the names recovered so far.
func Typed(query string, search, earlier []string) string {
	for i, domain := range search {
		if name, expanded := strings.CutSuffix(query, "."+domain); expanded && (i == 0 || slices.Contains(earlier, name)) {
			return name
		}
	}
	return query
}

// Question is a DNS query.
type Question struct {
	// Name is in lower case, without the last dot.
	Name string
	// ForAddress is false for such as SRV, which the stand-in does not answer.
	ForAddress bool
	// Reverse means that it asks for the name of an address.
	Reverse bool

	message dnsmessage.Message
}

// ParseQuestion reads a datagram.
func ParseQuestion(datagram []byte) (*Question, error) {
	q := &Question{}
	if err := q.message.Unpack(datagram); err != nil {
		return nil, err
	}
	if len(q.message.Questions) != 1 {
		return nil, fmt.Errorf("the query has %d questions", len(q.message.Questions))
	}
	asked := q.message.Questions[0]
	q.Name = strings.ToLower(strings.TrimSuffix(asked.Name.String(), "."))
	q.ForAddress, q.Reverse = asked.Type == dnsmessage.TypeA || asked.Type == dnsmessage.TypeAAAA, asked.Type == dnsmessage.TypePTR
	return q, nil
}

// Answer gives the datagram for an address. For the zero address, it says that the name does not exist.
func (q *Question) Answer(address netip.Addr) []byte {
	asked := q.message.Questions[0]
	answer := dnsmessage.Message{
		Header: dnsmessage.Header{
			ID: q.message.ID, Response: true, Authoritative: true, RecursionDesired: q.message.RecursionDesired, RecursionAvailable: true,
		},
		Questions: q.message.Questions,
	}
	if !address.IsValid() {
		answer.RCode = dnsmessage.RCodeNameError
	} else if asked.Type == dnsmessage.TypeA {
		header := dnsmessage.ResourceHeader{Name: asked.Name, Class: dnsmessage.ClassINET, TTL: 5}
		answer.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: address.As4()}}}
	}
	datagram, _ := answer.Pack() // A name that does not pack gets no answer.
	return datagram
}
