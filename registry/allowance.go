package registry

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	maxHold = 6 * time.Hour
	// quotaLifetime is how long a low count outranks a higher one, which may
	// be from a response that was overtaken.
	quotaLifetime = time.Minute
	// minReserve pulls, or a tenth of the quota if that is more, are left to nodes.
	minReserve = 10
)

// allowanceKey includes the access, since limits apply to an account.
type allowanceKey struct {
	access
	host string
}

// allowance is what a registry has said about its rate limits.
type allowance struct {
	mu sync.Mutex
	// Docker Hub goes on answering HEAD when it refuses GET.
	holdAll, holdGets time.Time
	holdReason        Reason

	counted            time.Time
	remaining, reserve int
}

func (s *session) allowance() *allowance {
	key := allowanceKey{s.access, s.endpoint.Root.Host}
	return s.client.allowances.Ensure(key, func() *allowance { return &allowance{} })
}

// check refuses a request that the registry has asked not to get yet.
func (a *allowance) check(req request) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	until := a.holdAll
	if req.method != http.MethodHead && a.holdGets.After(until) {
		until = a.holdGets
	}
	if wait := time.Until(until); wait > 0 {
		return held(a.holdReason, wait)
	}
	return nil
}

func held(reason Reason, wait time.Duration) error {
	cause := "too many requests (HTTP 429)"
	if reason != RateLimited {
		cause = "it is unavailable (HTTP 503)"
	}
	// Coarse, so that findings with this one cause have one text.
	switch minutes := int(wait.Round(time.Minute).Minutes()); {
	case minutes >= 2:
		return failure(reason, "%s; try again in %d minutes", cause, minutes)
	default:
		return failure(reason, "%s; try again shortly", cause)
	}
}

// note records a response's limits, and returns an error if it is a refusal to serve for now.
func (a *allowance) note(req request, resp *response, cooldown time.Duration) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	if remaining, ok := pullCount(resp.header.Get("RateLimit-Remaining")); ok {
		if remaining < a.remaining || now.Sub(a.counted) > quotaLifetime {
			a.remaining, a.counted = remaining, now
		}
		limit, _ := pullCount(resp.header.Get("RateLimit-Limit"))
		a.reserve = max(minReserve, limit/10)
		if limit > 0 {
			a.reserve = min(a.reserve, limit/2)
		}
	}
	wait, asked := retryAfter(resp.header.Get("Retry-After"), now)
	switch {
	case resp.status == http.StatusTooManyRequests:
		a.holdReason = RateLimited
	case resp.status == http.StatusServiceUnavailable && asked:
		a.holdReason = BadResponse
	default:
		return nil
	}
	if !asked {
		wait = cooldown
	}
	if req.method == http.MethodHead {
		a.holdAll = now.Add(wait)
	} else {
		a.holdGets = now.Add(wait)
	}
	return held(a.holdReason, wait)
}

// spend allows a manifest GET, which Docker Hub counts, unless few are left.
// It counts ahead of the registry, since many are in flight at once.
func (a *allowance) spend(pulls int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.counted.IsZero() || time.Since(a.counted) > quotaLifetime {
		return nil
	}
	if a.remaining <= a.reserve {
		return failure(QuotaSpared, "few pulls are left in the registry's quota, and kcheck leaves them to the nodes")
	}
	a.remaining -= pulls
	return nil
}

// pullCount reads Docker Hub's "76;w=21600". Without the window, the header
// counts something else, such as GitLab's requests a minute.
func pullCount(header string) (int, bool) {
	number, _, windowed := strings.Cut(header, ";w=")
	count, err := strconv.Atoi(number)
	return count, windowed && err == nil
}

func retryAfter(header string, now time.Time) (time.Duration, bool) {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxHold), true
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(date.Sub(now), maxHold), true
	}
	return 0, false
}
