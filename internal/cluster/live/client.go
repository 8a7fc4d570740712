package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/kcheck-dev/kcheck/internal/base/version"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const (
	defaultTimeout = 15 * time.Second
	pageSize       = 500
	// No real cluster has five million objects of one kind.
	maxPages = 10_000
)

// Client reads the API server, and remembers nothing but that it was lost.
// Each error is cluster.ErrAbsent or a *cluster.Unknown.
type Client struct {
	// Config and REST are for requests that Client does not cover.
	Config *rest.Config
	REST   *rest.RESTClient
	// Forbidden, if set, explains a refusal to a reader whose own rights were
	// not the ones used.
	Forbidden func(action string) *cluster.Unknown

	timeout time.Duration
	lost    atomic.Pointer[cluster.Unknown]
}

// NewClient takes the configuration's timeout for each request.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	client := &Client{Config: config, timeout: config.Timeout}
	if client.timeout == 0 {
		client.timeout = defaultTimeout
	}
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	config.UserAgent = "kcheck/" + version.String()
	config.QPS, config.Burst = 200, 400
	config.WarningHandler = rest.NoWarnings{}
	var err error
	client.REST, err = rest.UnversionedRESTClientFor(config)
	return client, err
}

// Lost is set once the API server has stopped answering. Later reads then
// fail at once, so that a dead cluster costs one timeout.
func (c *Client) Lost() *cluster.Unknown { return c.lost.Load() }

// Again returns a client over the same connections that has not been lost.
func (c *Client) Again() *Client {
	return &Client{Config: c.Config, REST: c.REST, Forbidden: c.Forbidden, timeout: c.timeout}
}

// Minor asks for the x of Kubernetes 1.x. It is 0 if the server does not say.
func (c *Client) Minor(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	result := c.REST.Get().AbsPath("/version").MaxRetries(2).Do(ctx)
	body, err := result.Raw()
	if err != nil {
		return 0, result.Error()
	}
	var info apiversion.Info
	if err := json.Unmarshal(body, &info); err != nil {
		return 0, errors.New("what answers is not a Kubernetes API server")
	}
	if parsed, err := utilversion.ParseGeneric(info.GitVersion); err == nil {
		return int(parsed.Minor()), nil
	}
	return 0, nil
}

// Get reads one object.
func (c *Client) Get(ctx context.Context, kind object.Kind, namespace, name string) (*object.Object, error) {
	decoded, err := c.read(ctx, c.Request(kind, namespace).Name(name), kind, namespace, "get")
	if err != nil {
		return nil, err
	}
	return wrap(kind, decoded)
}

// Pages lists a kind, one page at a time, with an optional field selector.
func (c *Client) Pages(ctx context.Context, kind object.Kind, namespace, fields string, visit func([]*object.Object)) error {
	next := ""
	for range maxPages {
		request := c.Request(kind, namespace).Param("limit", strconv.Itoa(pageSize))
		if next != "" {
			request.Param("continue", next)
		}
		if fields != "" {
			request.Param("fieldSelector", fields)
		}
		decoded, err := c.read(ctx, request, kind, namespace, "list")
		if next != "" && errors.Is(err, cluster.ErrAbsent) {
			return errGarbled
		} else if err != nil {
			return err
		}
		page, token, err := unpack(kind, decoded)
		if err != nil {
			return err
		}
		visit(page)
		if token == "" {
			return nil
		} else if token == next {
			break
		}
		next = token
	}
	return &cluster.Unknown{Cause: "the cluster's list of " + kind.Resource + " does not end", Remedy: "run kcheck again"}
}

// Served lists the kinds in an API version.
func (c *Client) Served(ctx context.Context, version schema.GroupVersion) ([]object.Kind, error) {
	if !addressable(version.Group) || !addressable(version.Version) || version.Version == "" {
		return nil, nil
	}
	result, err := c.Do(ctx, c.REST.Get().AbsPath(prefix(version)), "read the API version "+version.String())
	if errors.Is(err, cluster.ErrAbsent) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var resources metav1.APIResourceList
	if body, _ := result.Raw(); json.Unmarshal(body, &resources) != nil {
		return nil, errGarbled
	}
	var kinds []object.Kind
	for _, resource := range resources.APIResources {
		if !strings.Contains(resource.Name, "/") {
			kind, ok := object.Builtin(version.WithKind(resource.Kind))
			if !ok {
				kind = object.Kind{GroupVersionKind: version.WithKind(resource.Kind), Resource: resource.Name, Namespaced: resource.Namespaced}
			}
			kinds = append(kinds, kind)
		}
	}
	return kinds, nil
}

// Versions implements cluster.Catalogue.
func (c *Client) Versions(ctx context.Context) ([]schema.GroupVersion, error) {
	result, err := c.Do(ctx, c.REST.Get().AbsPath("/apis"), "list the API groups")
	if err != nil {
		return nil, err
	}
	var groups metav1.APIGroupList
	if body, _ := result.Raw(); json.Unmarshal(body, &groups) != nil {
		return nil, errGarbled
	}
	versions := []schema.GroupVersion{{Version: "v1"}}
	for _, group := range groups.Groups {
		for _, served := range group.Versions {
			versions = append(versions, schema.GroupVersion{Group: group.Name, Version: served.Version})
		}
	}
	return versions, nil
}

func prefix(version schema.GroupVersion) string {
	if version.Group == "" {
		return "/api/" + version.Version
	}
	return "/apis/" + version.String()
}

// Request begins a GET of a kind. An empty namespace means all.
func (c *Client) Request(kind object.Kind, namespace string) *rest.Request {
	request := c.REST.Get().AbsPath(prefix(kind.GroupVersion())).
		NamespaceIfScoped(namespace, kind.Namespaced && namespace != "").Resource(kind.Resource)
	if kind.Type != nil {
		request.SetHeader("Accept", runtime.ContentTypeProtobuf, runtime.ContentTypeJSON)
	}
	return request
}

func (c *Client) read(ctx context.Context, request *rest.Request, kind object.Kind, namespace, verb string) (runtime.Object, error) {
	action := verb + " " + kind.Resource
	if kind.Namespaced && namespace != "" {
		action = fmt.Sprintf("%s in the namespace %s", action, namespace)
	}
	result, err := c.Do(ctx, request, action)
	if err != nil {
		return nil, err
	}
	var decoded runtime.Object
	if body, _ := result.Raw(); kind.Type == nil {
		decoded, _, err = unstructured.UnstructuredJSONScheme.Decode(body, nil, nil)
	} else {
		decoded, err = result.Get()
	}
	if err != nil {
		// A decoder's error may quote the body, which may be a Secret.
		return nil, errGarbled
	}
	return decoded, nil
}

func unpack(kind object.Kind, list runtime.Object) (page []*object.Object, next string, err error) {
	items, err := meta.ExtractList(list)
	if err != nil {
		return nil, "", errGarbled
	}
	for _, item := range items {
		o, err := wrap(kind, item)
		if err != nil {
			return nil, "", err
		}
		page = append(page, o)
	}
	if accessor, err := meta.ListAccessor(list); err == nil {
		next = accessor.GetContinue()
	}
	return page, next, nil
}

func wrap(kind object.Kind, decoded runtime.Object) (*object.Object, error) {
	value, ok := decoded.(object.Value)
	if !ok {
		return nil, errGarbled
	}
	// Managed fields are large, and matter only for what a deploy tool applies.
	if kind.Kind == "Node" || (kind.Kind == "Pod" || kind.Kind == "ReplicaSet") && metav1.GetControllerOfNoCopy(value) != nil {
		value.SetManagedFields(nil)
	}
	return &object.Object{GVK: kind.GroupVersionKind, Value: value}, nil
}
