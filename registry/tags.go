package registry

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
)

const (
	// tagsPerPage is the most that ECR accepts.
	tagsPerPage  = "1000"
	maxTagPages  = 10
	maxTags      = 10_000
	maxTagsBytes = 8 << 20
)

var tagLike = regexp.MustCompile(`^[\w.-]+$`).MatchString

// listTags pages by itself, since remote.List has no bound on pages or time.
func (s *session) listTags(ctx context.Context) ([]string, error) {
	var tags []string
	// Suggestions are not worth a long wait.
	enough := time.Now().Add(s.client.options.Timeout / 4)
	next := s.url("tags/list", url.Values{"n": {tagsPerPage}})
	for page := 0; next != nil && page < maxTagPages && len(tags) < maxTags && time.Now().Before(enough); page++ {
		more, link, err := s.tagPage(ctx, next)
		if err != nil && page == 0 {
			return nil, err
		}
		tags, next = append(tags, more...), link
	}
	slices.Sort(tags)
	tags = slices.Compact(tags)
	return slices.Clone(tags[:min(len(tags), maxTags)]), nil
}

func (s *session) tagPage(ctx context.Context, page *url.URL) (tags []string, next *url.URL, err error) {
	resp, err := s.fetch(ctx, request{kind: KindTags, method: http.MethodGet, url: page, limit: maxTagsBytes})
	switch {
	case err != nil:
		return nil, nil, err
	case resp.status == http.StatusNotFound && resp.code() == transport.NameUnknownErrorCode:
		return nil, nil, errRepositoryMissing
	case resp.status != http.StatusOK:
		return nil, nil, resp.refusal()
	}
	var list struct{ Tags []string }
	if decodeJSON(resp.body, &list) != nil {
		return nil, nil, failure(BadResponse, "its list of tags cannot be read")
	}
	// Tags are shown to users, so only well-formed ones pass.
	return slices.DeleteFunc(list.Tags, func(tag string) bool { return len(tag) > 128 || !tagLike(tag) }), nextPage(resp), nil
}

func nextPage(resp *response) *url.URL {
	for link := range strings.SplitSeq(strings.Join(resp.header.Values("Link"), ","), "<") {
		target, parameters, _ := strings.Cut(link, ">")
		if !strings.Contains(strings.ReplaceAll(parameters, `"`, ""), "rel=next") {
			continue
		}
		if next, err := resp.url.Parse(target); err == nil && egress.WebURL(next) && sameHost(next, resp.url) {
			next.User = nil
			return next
		}
	}
	return nil
}

func weighTags(tags []string) (weight int64) {
	for _, tag := range tags {
		weight += int64(len(tag)) + 24
	}
	return weight
}
