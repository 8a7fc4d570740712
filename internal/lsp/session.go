package lsp

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/sourcegraph/jsonrpc2"
	protocol "github.com/tliron/glsp/protocol_3_16"

	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
)

// session holds what the editor has, and what was last found in it.
type session struct {
	open  Opener
	later *later
	// due wakes the goroutine that checks.
	due chan struct{}

	mutex     sync.Mutex
	folders   []string
	documents map[string]*document
	saves     int
	// outdate tells the round that is running of a change.
	outdate context.CancelFunc
	latest  *snapshot
}

// snapshot is the outcome of a check. Nobody changes it.
type snapshot struct {
	*texts
	outcomes []*outcome
	// replaced is closed once there is a newer one.
	replaced chan struct{}
}

func newSession(ctx context.Context, open Opener) *session {
	s := &session{open: open, due: make(chan struct{}, 1), documents: map[string]*document{}, outdate: func() {}}
	s.later, s.latest = newLater(ctx, s.wake), &snapshot{texts: &texts{}, replaced: make(chan struct{})}
	return s
}

func (s *session) wake() {
	select {
	case s.due <- struct{}{}:
	default:
	}
}

// change makes an edit to the session, which outdates the check that is running.
func (s *session) change(edit func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	edit()
	s.outdate()
	s.wake()
}

func (s *session) put(uri string, version protocol.Integer, text string) {
	if path := pathOf(uri); path != "" {
		d := newDocument(uri, path, new(protocol.UInteger(max(version, 0))), []byte(text))
		s.change(func() { s.documents[uri] = d })
	}
}

func (s *session) opened(params protocol.DidOpenTextDocumentParams) {
	s.put(params.TextDocument.URI, params.TextDocument.Version, params.TextDocument.Text)
}

func (s *session) edited(params protocol.DidChangeTextDocumentParams) {
	s.later.noteTyping()
	for _, change := range params.ContentChanges {
		if whole, ok := change.(protocol.TextDocumentContentChangeEventWhole); ok {
			s.put(params.TextDocument.URI, params.TextDocument.Version, whole.Text)
		}
	}
}

func (s *session) closed(params protocol.DidCloseTextDocumentParams) {
	s.change(func() { delete(s.documents, params.TextDocument.URI) })
}

// saved is the user's way to say that the world may have changed, as after a push.
func (s *session) saved() {
	s.later.doubtAnswers()
	s.change(func() { s.saves++ })
}

func (s *session) moveFolders(added, removed []protocol.WorkspaceFolder) {
	s.change(func() {
		s.folders = slices.DeleteFunc(slices.Clone(s.folders), func(path string) bool {
			return slices.ContainsFunc(removed, func(gone protocol.WorkspaceFolder) bool { return pathOf(gone.URI) == path })
		})
		for _, folder := range added {
			if path := pathOf(folder.URI); path != "" {
				s.folders = append(s.folders, path)
			}
		}
	})
}

// current gives a document as the editor has it now, which may be nil, and the latest snapshot.
func (s *session) current(uri string) (*document, *snapshot) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.documents[uri], s.latest
}

// settled waits for a snapshot of a document's present text. It gives nil if the document is not open, or has changed again.
func (s *session) settled(ctx context.Context, uri string) (*document, *snapshot) {
	wanted, _ := s.current(uri)
	for {
		d, latest := s.current(uri)
		if d == nil || d != wanted {
			return nil, nil
		}
		if latest.named(d.path) == d {
			return d, latest
		}
		select {
		case <-latest.replaced:
		case <-ctx.Done():
			return nil, nil
		}
	}
}

// round is one check of all that is open.
type round struct {
	*texts
	folders []string
	saves   int
	// fresh ends with the next change.
	fresh context.Context
}

func (s *session) beginRound(ctx context.Context) *round {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	r := &round{texts: &texts{open: map[string]*document{}}, folders: s.folders, saves: s.saves}
	s.outdate()
	r.fresh, s.outdate = context.WithCancel(ctx)
	for _, uri := range slices.Sorted(maps.Keys(s.documents)) {
		r.open[unsaved.Key(s.documents[uri].path)] = s.documents[uri]
	}
	return r
}

// endRound gives nil if the round is outdated.
func (s *session) endRound(r *round, outcomes []*outcome) *snapshot {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if r.fresh.Err() != nil {
		return nil
	}
	close(s.latest.replaced)
	s.latest = &snapshot{texts: r.texts, outcomes: outcomes, replaced: make(chan struct{})}
	return s.latest
}

func (s *session) keepChecking(ctx context.Context, conn *jsonrpc2.Conn) {
	all, shown := &projects{lasting: ctx, open: s.open, later: s.later, byRoot: map[string]*project{}}, &board{conn: conn}
	defer all.close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.due:
		}
		r := s.beginRound(ctx)
		all.check(r, func(outcomes []*outcome) {
			if latest := s.endRound(r, outcomes); latest != nil {
				shown.update(ctx, latest)
			}
		})
	}
}
