package reach_test

import (
	"errors"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
	"github.com/kcheck-dev/kcheck/internal/image/reach"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
	"github.com/kcheck-dev/kcheck/registry"
)

func TestOtherFetchersGetTheClientsSettings(t *testing.T) {
	server, err := registrytest.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if err := server.Seed(); err != nil {
		t.Fatal(err)
	}
	options := server.Options()
	options.Guard = &registry.Guard{Registries: []string{"registry.test"}}
	options.Mirrors = map[string][]string{"docker.io": {"http://private.registry.test:80/cache"}}
	network, err := reach.New(options)
	if err != nil {
		t.Fatal(err)
	}
	defer network.CloseIdleConnections()

	login := &authn.Basic{Username: registrytest.Username, Password: registrytest.Password}
	for host, wantRefusal := range map[string]bool{"private.registry.test": false, "private.registry.test:80": true, server.Addr(): true} {
		ref, err := name.ParseReference(host+"/shop/web", name.Insecure)
		if err != nil {
			t.Fatal(err)
		}
		_, err = remote.Head(ref, remote.WithTransport(network), remote.WithAuth(login))
		if _, refused := errors.AsType[egress.Refusal](err); refused != wantRefusal || err != nil && !refused {
			t.Errorf("%s: got %v", host, err)
		}
	}
	endpoints := network.Endpoints("index.docker.io")
	if len(endpoints) != 2 || endpoints[0].Root.String() != "http://private.registry.test:80/cache/v2" || endpoints[1].Root.Host != egress.HubEndpoint {
		t.Errorf("got endpoints %v", endpoints)
	}
	if network.CheckRegistry("registry.test") != nil || network.CheckRegistry("other.test") == nil {
		t.Error("the list of allowed registries is not applied")
	}
}
