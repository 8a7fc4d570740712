// Command comment keeps one comment of a GitHub pull request or a GitLab merge request up to date.
// It runs in their CI jobs, and takes the comment's text on standard input.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// forge is the comments of one pull request.
type forge struct {
	// thread lists the comments and takes a new one. A comment's own address is its id after single.
	thread, single string
	update         string
	token          string
	// self, if set, tells who the token belongs to.
	self string
}

type comment struct {
	ID   int64  `json:"id"`
	Body string `json:"body"`
	// User is GitHub's word, and Author GitLab's.
	User   account `json:"user"`
	Author account `json:"author"`
}

type account struct {
	ID   int64  `json:"id"`
	Type string `json:"type"`
}

var errForbidden = errors.New("the token may not write comments")

func main() {
	// The check has its own verdict, which a comment that cannot be written must not change.
	if err := run(os.Getenv, os.Stdin); err != nil {
		fmt.Fprintln(os.Stderr, "kcheck: no comment was written:", err)
	}
}

func run(getenv func(string) string, input io.Reader) error {
	f, err := forgeOf(getenv)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(input)
	if err != nil || len(text) == 0 {
		return cmp.Or(err, errors.New("the report is empty"))
	}
	// Each job has a comment of its own.
	marker := "<!-- kcheck " + url.PathEscape(cmp.Or(getenv("KCHECK_COMMENT_NAME"), getenv("CI_JOB_NAME"))) + " -->\n"
	id, err := f.find(marker)
	if err != nil {
		return err
	}
	body, _ := json.Marshal(map[string]string{"body": marker + string(text)}) // Texts always encode.
	if id == 0 {
		return send(f, http.MethodPost, f.thread, body, &comment{})
	}
	return send(f, f.update, fmt.Sprint(f.single, id), body, &comment{})
}

func forgeOf(getenv func(string) string) (forge, error) {
	f := forge{token: getenv("KCHECK_COMMENT_TOKEN")}
	switch {
	case f.token == "":
		return f, errors.New("KCHECK_COMMENT_TOKEN is not set, as is right for a pull request from a fork")
	case getenv("CI_MERGE_REQUEST_IID") != "":
		api := getenv("CI_API_V4_URL")
		f.thread = api + "/projects/" + getenv("CI_MERGE_REQUEST_PROJECT_ID") + "/merge_requests/" + getenv("CI_MERGE_REQUEST_IID") + "/notes"
		f.single, f.update, f.self = f.thread+"/", http.MethodPut, api+"/user"
	case getenv("KCHECK_PULL_REQUEST") != "":
		issues := getenv("GITHUB_API_URL") + "/repos/" + getenv("GITHUB_REPOSITORY") + "/issues/"
		f.thread, f.single, f.update = issues+getenv("KCHECK_PULL_REQUEST")+"/comments", issues+"comments/", http.MethodPatch
	default:
		return f, errors.New("this job does not run for a pull request")
	}
	return f, nil
}

// find gives 0 if there is no comment yet. Anyone can copy the marker, so the author counts too.
func (f forge) find(marker string) (int64, error) {
	var self account
	if f.self != "" {
		if err := send(f, http.MethodGet, f.self, nil, &self); err != nil {
			return 0, err
		}
	}
	const pageSize, mostPages = 100, 50
	for page := 1; page <= mostPages; page++ {
		var comments []comment
		if err := send(f, http.MethodGet, fmt.Sprintf("%s?per_page=%d&page=%d", f.thread, pageSize, page), nil, &comments); err != nil {
			return 0, err
		}
		for _, c := range comments {
			if own := c.User.Type == "Bot" || self.ID != 0 && c.Author.ID == self.ID; own && strings.HasPrefix(c.Body, marker) {
				return c.ID, nil
			}
		}
		if len(comments) < pageSize {
			break
		}
	}
	return 0, nil
}

func send[T account | comment | []comment](f forge, method, address string, body []byte, answer *T) error {
	request, err := http.NewRequest(method, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+f.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		return fmt.Errorf(`%w: on GitHub the job needs "pull-requests: write", and on GitLab the token needs the scope "api"`, errForbidden)
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
