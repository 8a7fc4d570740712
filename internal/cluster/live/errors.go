package live

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/kcheck-dev/kcheck/internal/cluster"
)

var errGarbled = &cluster.Unknown{Cause: "the cluster's answer could not be decoded", Remedy: "check for a proxy in front of the API server"}

// Do sends a request within the client's timeout. The action completes "you
// may not ...".
func (c *Client) Do(ctx context.Context, request *rest.Request, action string) (rest.Result, error) {
	if lost := c.Lost(); lost != nil {
		return rest.Result{}, lost
	}
	limited, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	result := request.MaxRetries(3).Do(limited)
	err := result.Error()
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return result, nil
	case apierrors.IsNotFound(err):
		return result, cluster.ErrAbsent
	case apierrors.IsForbidden(err) && c.Forbidden != nil:
		return result, c.Forbidden(action)
	case apierrors.IsForbidden(err):
		return result, &cluster.Unknown{
			Cause: "you may not " + action, Remedy: "ask for the right to " + action + ", or use a snapshot made by someone who has it",
		}
	case apierrors.IsTooManyRequests(err):
		return result, &cluster.Unknown{Cause: "the API server is throttling requests", Remedy: "run kcheck again"}
	case answered && !apierrors.IsUnauthorized(err):
		return result, &cluster.Unknown{
			Cause: fmt.Sprintf("the API server answered %d when asked to %s", status.Status().Code, action), Remedy: "run kcheck again",
		}
	case ctx.Err() != nil:
		return result, &cluster.Unknown{Cause: "time ran out while reading the cluster", Remedy: "run kcheck again"}
	}
	c.lost.CompareAndSwap(nil, &cluster.Unknown{Cause: "the cluster stopped answering: " + describe(err), Remedy: "run kcheck again"})
	return result, c.Lost()
}

// describe leaves out the URL, which differs from one request to the next.
func describe(err error) string {
	switch failed, isRequest := errors.AsType[*url.Error](err); {
	case errors.Is(err, context.DeadlineExceeded):
		return "it timed out"
	case apierrors.IsUnauthorized(err):
		return "it does not accept your credentials"
	case isRequest:
		return failed.Err.Error()
	}
	return err.Error()
}
