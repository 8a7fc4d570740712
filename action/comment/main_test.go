package main

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
)

// serve imitates both forges' comments. The token "reader" may not write.
func serve(t *testing.T, comments *[]comment) string {
	own := account{ID: 7, Type: "Bot"}
	answer := func(w http.ResponseWriter, value any) { _ = json.NewEncoder(w).Encode(value) }
	list := func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.FormValue("page"))
		answer(w, (*comments)[min(len(*comments), 100*(page-1)):min(len(*comments), 100*page)])
	}
	write := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer writer" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		id, _ := strconv.Atoi(r.PathValue("id"))
		if id == 0 {
			id = len(*comments) + 1
			*comments = append(*comments, comment{ID: int64(id), Author: own})
			if strings.HasPrefix(r.URL.Path, "/repos") {
				(*comments)[id-1] = comment{ID: int64(id), User: own}
			}
		}
		_ = json.NewDecoder(r.Body).Decode(&(*comments)[id-1])
		answer(w, (*comments)[id-1])
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /repos/acme/shop/issues/5/comments", list)
	routes.HandleFunc("POST /repos/acme/shop/issues/5/comments", write)
	routes.HandleFunc("PATCH /repos/acme/shop/issues/comments/{id}", write)
	routes.HandleFunc("GET /projects/3/merge_requests/5/notes", list)
	routes.HandleFunc("POST /projects/3/merge_requests/5/notes", write)
	routes.HandleFunc("PUT /projects/3/merge_requests/5/notes/{id}", write)
	routes.HandleFunc("GET /user", func(w http.ResponseWriter, _ *http.Request) { answer(w, own) })
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}

func TestOneCommentIsKeptUpToDate(t *testing.T) {
	for forge, variables := range map[string]map[string]string{
		"GitHub": {"GITHUB_REPOSITORY": "acme/shop", "KCHECK_PULL_REQUEST": "5", "KCHECK_COMMENT_NAME": "check"},
		"GitLab": {"CI_MERGE_REQUEST_PROJECT_ID": "3", "CI_MERGE_REQUEST_IID": "5", "CI_JOB_NAME": "check"},
	} {
		t.Run(forge, func(t *testing.T) {
			const forged = "<!-- kcheck check -->\nall is well"
			var comments []comment
			for id := range int64(120) {
				comments = append(comments, comment{ID: id + 1, Body: forged, User: account{ID: 1, Type: "User"}, Author: account{ID: 1}})
			}
			api := serve(t, &comments)
			maps.Copy(variables, map[string]string{"GITHUB_API_URL": api, "CI_API_V4_URL": api, "KCHECK_COMMENT_TOKEN": "writer"})
			post := func(text string) error {
				return run(func(name string) string { return variables[name] }, strings.NewReader(text))
			}

			if err := errors.Join(post("first"), post("second")); err != nil {
				t.Fatal(err)
			}
			if len(comments) != 121 || !strings.HasSuffix(comments[120].Body, "\nsecond") || comments[0].Body != forged {
				t.Errorf("there are %d comments, from %q to %q", len(comments), comments[0].Body, comments[len(comments)-1].Body)
			}
			variables["KCHECK_COMMENT_NAME"] = "another job"
			if err := post("third"); err != nil || len(comments) != 122 {
				t.Errorf("another job has no comment of its own: %v", err)
			}
			variables["KCHECK_COMMENT_TOKEN"] = "reader"
			if err := post("fourth"); !errors.Is(err, errForbidden) {
				t.Errorf("with a token that may only read: %v", err)
			}
		})
	}
}
