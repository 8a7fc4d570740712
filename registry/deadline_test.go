package registry_test

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
	"github.com/kcheck-dev/kcheck/registry"
)

// pipes is a listener in memory. With it, real HTTP runs on synctest's clock,
// so these tests check the default deadlines exactly and take no time.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (p pipes) Close() error   { return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

type handler = func(w http.ResponseWriter, r *http.Request) (answered bool)

// onFakeClock runs a test against hosts that are all served by the handler, or else the store.
func onFakeClock(t *testing.T, server *registrytest.Server, options registry.Options, answered handler, test func(*testing.T, *registry.Client)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		listener := make(pipes, 1024)
		web := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !answered(w, r) {
				server.Store().ServeHTTP(w, r)
			}
		})}
		go func() { _ = web.Serve(listener) }()
		options.PlainHTTP, options.Proxy = []string{"*"}, server.Options().Proxy
		options.DialContext = func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			listener <- far
			return near, nil
		}
		client := must(registry.New(options))
		test(t, client)
		client.Close()
		synctest.Wait()
		close(listener)
		_ = web.Close()
	})
}

func hang(r *http.Request) bool {
	<-r.Context().Done()
	return true
}

func TestAHungRegistryCostsAtMostTenSeconds(t *testing.T) {
	t.Parallel()
	const images = 200
	server := start(t)
	pushMany(server, images)
	var served atomic.Int32
	for name, misbehave := range map[string]handler{
		"always": func(_ http.ResponseWriter, r *http.Request) bool { return hang(r) },
		"on GET": func(_ http.ResponseWriter, r *http.Request) bool { return r.Method == http.MethodGet && hang(r) },
		"on blobs": func(_ http.ResponseWriter, r *http.Request) bool {
			return strings.Contains(r.URL.Path, "/blobs/") && hang(r)
		},
		"on some images": func(_ http.ResponseWriter, r *http.Request) bool {
			return strings.Contains(r.URL.Path, "svc1") && hang(r)
		},
		"after some time": func(_ http.ResponseWriter, r *http.Request) bool { return served.Add(1) > 100 && hang(r) },
		"at token service": func(w http.ResponseWriter, r *http.Request) bool {
			return r.Host == "auth" && hang(r) || demand(w, "http://auth/token")
		},
		"mid-body": func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodHead {
				return false
			}
			_, _ = w.Write([]byte("{"))
			_ = http.NewResponseController(w).Flush()
			return hang(r)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, server, registry.Options{}, misbehave, func(t *testing.T, client *registry.Client) {
				started := time.Now()
				var timeouts atomic.Int32
				concurrently(images, func(n int) {
					_, err := pull(t.Context(), client, many("registry.test", n), anonymous)
					if err != nil {
						timeouts.Add(1)
						expect(t, err, registry.Timeout, "no answer within 8s")
						// Rules go on to try other things.
						_, _ = pull(t.Context(), client, many("registry.test", n)+"-other", anonymous)
					}
				})
				if spent := time.Since(started); spent > 10*time.Second || timeouts.Load() == 0 {
					t.Errorf("%d timeouts took %s", timeouts.Load(), spent)
				}
			})
		})
	}
}

func demand(w http.ResponseWriter, realm string) bool {
	w.Header().Set("WWW-Authenticate", `Bearer realm="`+realm+`"`)
	w.WriteHeader(http.StatusUnauthorized)
	return true
}

func TestQueueingAtASlowRegistryTimesNothingOut(t *testing.T) {
	t.Parallel()
	const images, perHost = 300, 4
	server := start(t)
	pushMany(server, images)
	var active atomic.Int32
	slow := func(http.ResponseWriter, *http.Request) bool {
		if active.Add(1) > perHost {
			t.Error("too many requests at once")
		}
		time.Sleep(3 * time.Second)
		active.Add(-1)
		return false
	}
	onFakeClock(t, server, registry.Options{PerHost: perHost}, slow, func(t *testing.T, client *registry.Client) {
		concurrently(images, func(n int) { expectPull(t.Context(), t, client, many("registry.test", n), anonymous, works) })
	})
}

func TestOneHungRepositoryLeavesTheRestUsable(t *testing.T) {
	t.Parallel()
	one := func(_ http.ResponseWriter, r *http.Request) bool {
		return strings.Contains(r.URL.Path, "/uid/") && hang(r)
	}
	onFakeClock(t, start(t), registry.Options{}, one, func(t *testing.T, client *registry.Client) {
		expectPull(t.Context(), t, client, "registry.test/pause:1", anonymous, works)
		expectPull(t.Context(), t, client, "registry.test/uid:1.0", anonymous, registry.Timeout)
		expectPull(t.Context(), t, client, "registry.test/shop/web", anonymous, works)
	})
}

func TestTheBreakerRecovers(t *testing.T) {
	t.Parallel()
	for name, reuse := range map[string]time.Duration{"in a server": time.Minute, "for a fresh look-up": 0} {
		var mended atomic.Bool
		sick := func(_ http.ResponseWriter, r *http.Request) bool { return !mended.Load() && hang(r) }
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, start(t), registry.Options{Reuse: reuse}, sick, func(t *testing.T, client *registry.Client) {
				ctx := t.Context()
				if reuse == 0 {
					ctx = registry.Fresh(ctx)
				}
				expectPull(ctx, t, client, "registry.test/shop/web", anonymous, registry.Timeout)
				mended.Store(true)
				expectPull(ctx, t, client, "registry.test/shop/web", anonymous, registry.Timeout)
				time.Sleep(11 * time.Second)
				expectPull(ctx, t, client, "registry.test/shop/web", anonymous, works)
			})
		})
	}
}

func TestRetryAfterIsHonouredAndNotWaitedOut(t *testing.T) {
	t.Parallel()
	for name, header := range map[string]func() string{
		"seconds": func() string { return "600" },
		"date":    func() string { return time.Now().Add(10 * time.Minute).UTC().Format(http.TimeFormat) },
	} {
		var requests atomic.Int32
		limitOnce := func(w http.ResponseWriter, _ *http.Request) bool {
			if requests.Add(1) > 1 {
				return false
			}
			w.Header().Set("Retry-After", header())
			w.WriteHeader(http.StatusTooManyRequests)
			return true
		}
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, start(t), registry.Options{Reuse: time.Minute}, limitOnce, func(t *testing.T, client *registry.Client) {
				started := time.Now()
				expectPull(t.Context(), t, client, "registry.test/shop/web", anonymous, registry.RateLimited)
				expectPull(t.Context(), t, client, "registry.test/pause:1", anonymous, registry.RateLimited)
				if time.Since(started) != 0 || requests.Load() != 1 {
					t.Errorf("%d requests in %s", requests.Load(), time.Since(started))
				}
				expectPull(t.Context(), t, client, "registry.test/pause:1", member, works)
				time.Sleep(11 * time.Minute)
				expectPull(t.Context(), t, client, "registry.test/pause:1", anonymous, works)
			})
		})
	}
}

func TestAServerFinishesInTheBackgroundAndReusesForAWhile(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	slow := func(http.ResponseWriter, *http.Request) bool {
		requests.Add(1)
		time.Sleep(time.Second)
		return false
	}
	onFakeClock(t, start(t), registry.Options{Reuse: time.Minute}, slow, func(t *testing.T, client *registry.Client) {
		const name = "registry.test/amd-single:1.0"
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		expectPull(ctx, t, client, name, anonymous, registry.Timeout)
		time.Sleep(30 * time.Second)
		requests.Store(0)
		expectPull(ctx, t, client, name, anonymous, works)
		time.Sleep(40 * time.Second)
		expectPull(t.Context(), t, client, name, anonymous, works)
		if requests.Load() != 1 {
			t.Errorf("%d requests, want one HEAD after the answer expired", requests.Load())
		}
	})
}

func TestACancelledLookUpIsNotRemembered(t *testing.T) {
	t.Parallel()
	slow := func(http.ResponseWriter, *http.Request) bool { time.Sleep(time.Second); return false }
	onFakeClock(t, start(t), registry.Options{}, slow, func(t *testing.T, client *registry.Client) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		expectPull(ctx, t, client, "registry.test/shop/web", anonymous, registry.Timeout)
		expectPull(t.Context(), t, client, "registry.test/shop/web", anonymous, works)
	})
}

func TestALookUpFromBeforeAPushDoesNotAnswerForAfter(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	lateAbsence := func(w http.ResponseWriter, _ *http.Request) bool {
		if requests.Add(1) > 1 {
			return false
		}
		time.Sleep(2 * time.Second)
		w.WriteHeader(http.StatusNotFound)
		return true
	}
	onFakeClock(t, start(t), registry.Options{Reuse: time.Minute}, lateAbsence, func(t *testing.T, client *registry.Client) {
		concurrently(2, func(n int) {
			time.Sleep(time.Duration(n) * time.Second)
			expectPull(t.Context(), t, client, "registry.test/shop/web", anonymous, []registry.Reason{registry.TagMissing, works}[n])
		})
	})
}

func TestOneTenantCannotTakeAllLookUps(t *testing.T) {
	t.Parallel()
	hung := func(_ http.ResponseWriter, r *http.Request) bool { return r.Host == "hung.test" && hang(r) }
	onFakeClock(t, start(t), registry.Options{Reuse: time.Minute, MaxInFlight: 8}, hung, func(t *testing.T, client *registry.Client) {
		greedy, cancel := context.WithCancel(registry.WithTenant(t.Context(), "greedy"))
		cancel()
		var err error
		for n := range 3 {
			_, err = pull(greedy, client, many("hung.test", n), anonymous)
		}
		expect(t, err, registry.Timeout, "too many")
		expectPull(registry.WithTenant(t.Context(), "other"), t, client, "registry.test/shop/web", anonymous, works)
	})
}
