package live

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var (
	secrets  = object.KindOf[*corev1.Secret]()
	accounts = object.KindOf[*corev1.ServiceAccount]()
)

func serve(t *testing.T, timeout time.Duration, handler http.HandlerFunc) (*Source, *atomic.Int64) {
	t.Helper()
	requests := &atomic.Int64{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.Method != http.MethodGet {
			t.Errorf("%s is not a read", r.Method)
		}
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	source, err := NewSource(&rest.Config{Host: server.URL, Timeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	return source, requests
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(code)
	}
}

func TestOnlyNotFoundMeansAbsent(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"you may not get secrets in the namespace shop": status(http.StatusForbidden),
		"throttling":       status(http.StatusTooManyRequests),
		"answered 500":     status(http.StatusInternalServerError),
		"your credentials": status(http.StatusUnauthorized),
		"could not be decoded": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"apiVersion":"v1","kind":"Secret","data":{"a":MARKER`)
		},
	} {
		source, _ := serve(t, 0, handler)
		_, err := source.Get(t.Context(), secrets, "shop", "a")
		if unknown, ok := errors.AsType[*cluster.Unknown](err); !ok || !strings.Contains(unknown.Cause, want) || strings.Contains(unknown.Cause, "MARKER") {
			t.Errorf("got %v, want an unknown with %q", err, want)
		}
	}
	source, requests := serve(t, 0, status(http.StatusNotFound))
	for _, name := range []string{"a", "a", "../b"} {
		if _, err := source.Get(t.Context(), secrets, "shop", name); !errors.Is(err, cluster.ErrAbsent) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if requests.Load() != 1 {
		t.Errorf("%d requests for one object", requests.Load())
	}
}

func TestAServerThatHangsOrGoesAwayIsAskedOnce(t *testing.T) {
	source, requests := serve(t, 50*time.Millisecond, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	for i := range 5 {
		if _, err := source.Get(t.Context(), secrets, "shop", strconv.Itoa(i)); err == nil || !strings.Contains(err.Error(), "timed out") {
			t.Errorf("got %v", err)
		}
	}
	if requests.Load() > 1 || source.Lost() == nil {
		t.Errorf("%d requests; lost: %v", requests.Load(), source.Lost())
	}
}

func TestListsArePagedAndReplaceManyReadsButNeverOfSecrets(t *testing.T) {
	source, requests := serve(t, 0, func(w http.ResponseWriter, r *http.Request) {
		switch page, _ := strconv.Atoi(r.FormValue("continue")); {
		case strings.HasSuffix(r.URL.Path, "/secrets"):
			t.Error("Secrets were listed")
		case strings.HasSuffix(r.URL.Path, "/serviceaccounts"):
			next := []string{"1", "2", ""}[page]
			fmt.Fprintf(w, `{"apiVersion":"v1","kind":"ServiceAccountList","metadata":{"continue":%q},"items":[{"metadata":{"name":"page-%d"}}]}`, next, page)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})
	const reads = 2 * readsBeforeListing
	for i := range reads {
		_, _ = source.Get(t.Context(), secrets, "shop", strconv.Itoa(i))
		_, _ = source.Get(t.Context(), accounts, "shop", strconv.Itoa(i))
	}
	if found, err := source.Get(t.Context(), accounts, "shop", "page-2"); err != nil || found.Name() != "page-2" {
		t.Errorf("the last page gave %v, %v", found, err)
	}
	if want := int64(reads + readsBeforeListing + 3); requests.Load() != want {
		t.Errorf("%d requests, want %d", requests.Load(), want)
	}
}

func TestAListThatBreaksOffOrNeverEndsIsUnknown(t *testing.T) {
	for _, secondPage := range []int{http.StatusOK, http.StatusGone, http.StatusNotFound} {
		source, _ := serve(t, 0, func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("continue") != "" {
				w.WriteHeader(secondPage)
			}
			fmt.Fprint(w, `{"apiVersion":"v1","kind":"ServiceAccountList","metadata":{"continue":"more"},"items":[]}`)
		})
		if _, err := source.List(t.Context(), accounts, ""); err == nil || errors.Is(err, cluster.ErrAbsent) {
			t.Errorf("status %d: got %v", secondPage, err)
		}
	}
}

func TestOnlyClustersOnThisMachineAreLocal(t *testing.T) {
	for _, c := range []struct {
		name, server, ca string
		want             cluster.Local
	}{
		{"minikube", "https://192.168.49.2:8443", "", cluster.Local{Product: cluster.Minikube, Name: "minikube"}},
		{"dev", "https://127.0.0.1:5001", `C:\Users\a\.minikube\ca.crt`, cluster.Local{Product: cluster.Minikube, Name: "dev"}},
		{"kind-dev", "https://localhost:5001", "", cluster.Local{Product: cluster.Kind, Name: "dev"}},
		{"k3d-dev", "https://0.0.0.0:5001", "", cluster.Local{Product: cluster.K3d, Name: "dev"}},
		{"docker-desktop", "https://kubernetes.docker.internal:6443", "", cluster.Local{Product: cluster.DockerDesktop}},
		{"kind-of-prod", "https://k8s.example.com", "", cluster.Local{}},
		{"microk8s-cluster", "https://10.0.0.5:16443", "", cluster.Local{}},
		{"prod", "https://127.0.0.1:6443", "", cluster.Local{}},
	} {
		config := clientcmdapi.Config{
			Contexts: map[string]*clientcmdapi.Context{"renamed": {Cluster: c.name}},
			Clusters: map[string]*clientcmdapi.Cluster{c.name: {Server: c.server, CertificateAuthority: c.ca}},
		}
		if got := localCluster(config, "renamed"); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
