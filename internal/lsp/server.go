// Package lsp is a language server: it shows findings in an editor as one types.
//
// One goroutine checks, and leaves a snapshot from which requests are answered. It
// never waits for a registry: what is not known yet is asked for in the background,
// and the units that need it are checked again once it is there.
package lsp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"sync"
	"sync/atomic"

	"github.com/sourcegraph/jsonrpc2"
	protocol "github.com/tliron/glsp/protocol_3_16"

	"github.com/kcheck-dev/kcheck/internal/base/version"
)

const (
	codeNotInitialized = -32002
	codeCancelled      = -32800
)

var errNoShutdown = errors.New("the editor left without a shutdown request")

// server speaks the protocol. Notifications are handled in their order, and requests side by side.
type server struct {
	*session
	// cancels holds a context.CancelFunc for each request that is being answered.
	cancels               sync.Map
	initialized, shutDown atomic.Bool
	watches               bool
}

// Serve answers one editor until that exits, or the context ends.
func Serve(ctx context.Context, in io.Reader, out io.Writer, open Opener) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &server{session: newSession(ctx, open)}
	stream := jsonrpc2.NewBufferedStream(streams{in, out}, jsonrpc2.VSCodeObjectCodec{})
	// The library would log what it cannot read, which may be a Secret's text.
	conn := jsonrpc2.NewConn(ctx, stream, s, jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	var checking sync.WaitGroup
	checking.Go(func() { s.keepChecking(ctx, conn) })
	select {
	case <-conn.DisconnectNotify():
	case <-ctx.Done():
	}
	cancel()
	if checking.Wait(); !s.shutDown.Load() {
		return errNoShutdown
	}
	return nil
}

type streams struct {
	io.Reader
	io.Writer
}

func (streams) Close() error { return nil }

// Handle implements jsonrpc2.Handler.
func (s *server) Handle(ctx context.Context, conn *jsonrpc2.Conn, request *jsonrpc2.Request) {
	if request.Notif {
		if err := s.heed(ctx, conn, request); err != nil {
			tell(ctx, conn, protocol.ServerWindowLogMessage, request.Method+": "+err.Error())
		}
		return
	}
	answering, cancel := context.WithCancel(ctx)
	s.cancels.Store(request.ID, cancel)
	respond := func() {
		defer cancel()
		defer s.cancels.Delete(request.ID)
		result, failure := s.answer(answering, request)
		if answering.Err() != nil {
			failure = &jsonrpc2.Error{Code: codeCancelled, Message: "the request was cancelled"}
		}
		// If a reply cannot be written, the editor has gone, and the connection ends.
		if failure != nil {
			_ = conn.ReplyWithError(ctx, request.ID, failure)
		} else {
			_ = conn.Reply(ctx, request.ID, result)
		}
	}
	if request.Method == protocol.MethodInitialize || request.Method == protocol.MethodShutdown {
		respond()
	} else {
		go respond()
	}
}

func (s *server) answer(ctx context.Context, request *jsonrpc2.Request) (result any, failure *jsonrpc2.Error) {
	defer func() {
		if cause := recover(); cause != nil {
			failure = &jsonrpc2.Error{Code: jsonrpc2.CodeInternalError, Message: brokeWith(cause).Error()}
		}
	}()
	switch method := request.Method; {
	case method == protocol.MethodInitialize:
		return call(ctx, request, s.initialize)
	case !s.initialized.Load():
		return nil, &jsonrpc2.Error{Code: codeNotInitialized, Message: "the first request must be initialize"}
	case s.shutDown.Load():
		return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeInvalidRequest, Message: "the server has shut down"}
	case method == protocol.MethodShutdown:
		s.shutDown.Store(true)
		return nil, nil
	case method == protocol.MethodTextDocumentCodeAction:
		return call(ctx, request, s.quickFixes)
	case method == protocol.MethodTextDocumentHover:
		return call(ctx, request, s.hover)
	case method == protocol.MethodTextDocumentCompletion:
		return call(ctx, request, s.complete)
	}
	return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: "kcheck does not answer " + request.Method}
}

func brokeWith(cause any) error {
	return fmt.Errorf("this is a bug in kcheck, please report it: %v", cause)
}

func call[Params, Result any](ctx context.Context, request *jsonrpc2.Request, handle func(context.Context, Params) Result) (any, *jsonrpc2.Error) {
	var result Result
	if err := decode(request, func(params Params) { result = handle(ctx, params) }); err != nil {
		return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeInvalidParams, Message: err.Error()}
	}
	return result, nil
}

func decode[Params any](request *jsonrpc2.Request, handle func(Params)) error {
	var params Params
	if request.Params == nil {
		return errors.New("it has no parameters")
	}
	if err := json.Unmarshal(*request.Params, &params); err != nil {
		return err
	}
	handle(params)
	return nil
}

func (s *server) heed(ctx context.Context, conn *jsonrpc2.Conn, request *jsonrpc2.Request) error {
	switch request.Method {
	case protocol.MethodExit:
		return conn.Close()
	case protocol.MethodInitialized:
		if s.watches {
			go watchFiles(ctx, conn)
		}
	case protocol.MethodCancelRequest:
		return decode(request, func(params struct{ ID jsonrpc2.ID }) {
			stored, _ := s.cancels.Load(params.ID)
			if cancel, running := stored.(context.CancelFunc); running {
				cancel()
			}
		})
	case protocol.MethodTextDocumentDidOpen:
		return decode(request, s.opened)
	case protocol.MethodTextDocumentDidChange:
		return decode(request, s.edited)
	case protocol.MethodTextDocumentDidClose:
		return decode(request, s.closed)
	case protocol.MethodTextDocumentDidSave:
		s.saved()
	case protocol.MethodWorkspaceDidChangeWatchedFiles:
		s.change(func() {})
	case protocol.MethodWorkspaceDidChangeWorkspaceFolders:
		return decode(request, func(params protocol.DidChangeWorkspaceFoldersParams) {
			s.moveFolders(params.Event.Added, params.Event.Removed)
		})
	}
	return nil
}

// greeting is the part of the initialize request that matters here. The library's
// type refuses capabilities that later versions of the protocol have changed.
type greeting struct {
	RootURI          string
	WorkspaceFolders []protocol.WorkspaceFolder
	Capabilities     struct {
		Workspace struct {
			DidChangeWatchedFiles struct{ DynamicRegistration bool }
		}
	}
}

func (s *server) initialize(_ context.Context, params greeting) protocol.InitializeResult {
	s.initialized.Store(true)
	s.watches = params.Capabilities.Workspace.DidChangeWatchedFiles.DynamicRegistration
	if len(params.WorkspaceFolders) == 0 {
		params.WorkspaceFolders = []protocol.WorkspaceFolder{{URI: params.RootURI}}
	}
	s.moveFolders(params.WorkspaceFolders, nil)
	return protocol.InitializeResult{
		ServerInfo: &protocol.InitializeResultServerInfo{Name: "kcheck", Version: new(version.String())},
		Capabilities: protocol.ServerCapabilities{
			TextDocumentSync:   protocol.TextDocumentSyncOptions{OpenClose: new(true), Change: new(protocol.TextDocumentSyncKindFull), Save: true},
			CodeActionProvider: protocol.CodeActionOptions{CodeActionKinds: []protocol.CodeActionKind{protocol.CodeActionKindQuickFix}},
			HoverProvider:      true,
			CompletionProvider: &protocol.CompletionOptions{TriggerCharacters: []string{":"}},
			Workspace: &protocol.ServerCapabilitiesWorkspace{
				WorkspaceFolders: &protocol.WorkspaceFoldersServerCapabilities{Supported: new(true), ChangeNotifications: &protocol.BoolOrString{Value: true}},
			},
		},
	}
}

// watchFiles asks to hear of changes on disk. If the editor refuses, they are seen at the next edit.
func watchFiles(ctx context.Context, conn *jsonrpc2.Conn) {
	options := protocol.DidChangeWatchedFilesRegistrationOptions{Watchers: []protocol.FileSystemWatcher{{GlobPattern: "**/*.{yaml,yml,json,tpl,gotmpl,env}"}}}
	watch := protocol.Registration{ID: "files", Method: protocol.MethodWorkspaceDidChangeWatchedFiles, RegisterOptions: options}
	_ = conn.Call(ctx, protocol.ServerClientRegisterCapability, protocol.RegistrationParams{Registrations: []protocol.Registration{watch}}, nil)
}

// tell sends an error for the editor to log or to show, as the method says.
func tell(ctx context.Context, conn *jsonrpc2.Conn, method, text string) {
	_ = conn.Notify(ctx, method, protocol.ShowMessageParams{Type: protocol.MessageTypeError, Message: "kcheck: " + text}) // Or it has gone.
}
