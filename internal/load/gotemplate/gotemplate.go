// Package gotemplate runs the Go templates of ApplicationSets, ResourceSets and helmfiles, within
// limits of time and size.
package gotemplate

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"text/template"
	"text/template/parse"
	"time"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"
)

// The limits, for all the templates of one Engine together but for the size.
const (
	maxSize  = 16 << 20
	maxCount = 1_000_000
	maxDepth = 100
	maxTime  = 10 * time.Second
)

var (
	errTooLarge = errors.New("it makes more than the limit of 16 MiB, or of a million items")
	errTooSlow  = errors.New("it runs for longer than the limit of 10 s")
	errTooDeep  = errors.New("it calls itself more than the limit of 100 times")
)

// Engine renders templates with Sprig's functions, but for those that look at this
// machine or its network. It is for one goroutine.
type Engine struct {
	base *template.Template
	// opening and closing stand around an action.
	opening, closing string
	deadline         time.Time
	depth            int
}

// New makes an engine with further functions.
func New(more template.FuncMap) *Engine {
	e := &Engine{opening: "{{", closing: "}}", deadline: time.Now().Add(maxTime)}
	functions := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(functions, name)
	}
	for _, name := range []string{
		"repeat", "until", "untilStep", "seq", "indent", "nindent", "randAlpha", "randAlphaNum", "randAscii", "randNumeric", "randBytes",
	} {
		functions[name] = modest(functions[name])
	}
	maps.Copy(functions, template.FuncMap{"toYaml": toYAML, "fromYaml": fromYAML[map[string]any], "fromYamlArray": fromYAML[[]any], boundName: e.bound})
	maps.Copy(functions, more)
	e.base = template.New("").Funcs(functions)
	return e
}

// Delimit sets other marks than the braces.
func (e *Engine) Delimit(opening, closing string) { e.opening, e.closing = opening, closing }

func toYAML(value any) (string, error) {
	text, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(text), "\n"), err
}

func fromYAML[T any](text string) (value T, err error) {
	err = yaml.Unmarshal([]byte(text), &value)
	return value, err
}

// modest refuses a call whose result would grow with a large number.
func modest(function any) any {
	original := reflect.ValueOf(function)
	return reflect.MakeFunc(original.Type(), func(arguments []reflect.Value) []reflect.Value {
		count, length := int64(0), int64(1)
		var measure func(reflect.Value)
		measure = func(argument reflect.Value) {
			switch argument.Kind() {
			case reflect.Int:
				count = max(count, argument.Int(), -argument.Int())
			case reflect.String:
				length = int64(argument.Len())
			case reflect.Slice:
				for i := range argument.Len() {
					measure(argument.Index(i))
				}
			}
		}
		for _, argument := range arguments {
			measure(argument)
		}
		if count > maxCount || count*length > maxSize {
			panic(errTooLarge) // text/template makes an error of it.
		}
		if original.Type().IsVariadic() {
			return original.CallSlice(arguments)
		}
		return original.Call(arguments)
	}).Interface()
}

// Render runs a template. Its error quotes no value.
func (e *Engine) Render(text string, data any, missingKeyFails bool) (string, error) {
	if !strings.Contains(text, e.opening) {
		return text, nil
	}
	if e.depth++; e.depth > maxDepth {
		return "", errTooDeep
	}
	defer func() { e.depth-- }()
	t, err := e.base.Clone()
	if err == nil {
		t, err = t.Delims(e.opening, e.closing).Parse(text)
	}
	if err != nil {
		return "", explain(err)
	}
	if missingKeyFails {
		t.Option("missingkey=error")
	}
	for _, defined := range t.Templates() {
		if defined.Tree != nil {
			watch(defined.Root, true)
		}
	}
	var output limited
	if err := t.Execute(&output, data); err != nil {
		return "", explain(err)
	}
	return output.String(), nil
}

type limited struct{ strings.Builder }

func (l *limited) Write(data []byte) (int, error) {
	if l.Len()+len(data) > maxSize {
		return 0, errTooLarge
	}
	return l.Builder.Write(data)
}

const boundName = "kcheckBound"

// bound passes a value on, unless a limit is reached.
func (e *Engine) bound(value any) (any, error) {
	if time.Now().After(e.deadline) {
		return nil, errTooSlow
	}
	if v := reflect.ValueOf(value); v.Kind() == reflect.String && v.Len() > maxSize || v.Kind() == reflect.Slice && v.Len() > maxCount {
		return nil, errTooLarge
	}
	return value, nil
}

func boundCall(arguments ...parse.Node) *parse.CommandNode {
	return &parse.CommandNode{NodeType: parse.NodeCommand, Args: append([]parse.Node{parse.NewIdentifier(boundName)}, arguments...)}
}

// watch makes each turn of a loop, each call of a template and each kept value go through bound.
func watch(list *parse.ListNode, repeats bool) {
	if list == nil {
		return
	}
	branch := func(node *parse.BranchNode, loops bool) {
		watchPipe(node.Pipe, !loops)
		watch(node.List, loops)
		watch(node.ElseList, false)
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			watchPipe(node.Pipe, len(node.Pipe.Decl) > 0)
		case *parse.TemplateNode:
			watchPipe(node.Pipe, true)
		case *parse.IfNode:
			branch(&node.BranchNode, false)
		case *parse.WithNode:
			branch(&node.BranchNode, false)
		case *parse.RangeNode:
			branch(&node.BranchNode, true)
		}
	}
	if repeats {
		nothing := &parse.StringNode{NodeType: parse.NodeString, Quoted: `""`}
		tick := &parse.ActionNode{NodeType: parse.NodeAction, Pipe: &parse.PipeNode{NodeType: parse.NodePipe, Cmds: []*parse.CommandNode{boundCall(nothing)}}}
		list.Nodes = append([]parse.Node{tick}, list.Nodes...)
	}
}

func watchPipe(pipe *parse.PipeNode, kept bool) {
	if pipe == nil {
		return
	}
	for _, command := range pipe.Cmds {
		for _, argument := range command.Args {
			if inner, ok := argument.(*parse.PipeNode); ok {
				watchPipe(inner, true)
			}
		}
	}
	if kept {
		pipe.Cmds = append(pipe.Cmds, boundCall())
	}
}

// Error is why a template failed.
type Error struct {
	// Line is 0 if it is not known.
	Line   int
	Reason string
}

func (e *Error) Error() string { return e.Reason }

var (
	linePattern   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^template: [^:]*:(\d+)`) })
	reasonPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`map has no entry for key "[\w.-]*"|function "\w+" not defined|can't evaluate field \w+|` +
			`nil pointer evaluating|error calling \w+|un(?:closed|expected) \w+`)
	})
)

func explain(err error) error {
	failure := &Error{Reason: reasonPattern().FindString(err.Error())}
	if match := linePattern().FindStringSubmatch(err.Error()); match != nil {
		_, _ = fmt.Sscan(match[1], &failure.Line) // It is a number.
	}
	for _, limit := range []error{errTooLarge, errTooSlow, errTooDeep} {
		if strings.Contains(err.Error(), limit.Error()) {
			failure.Reason = limit.Error()
		}
	}
	if failure.Reason == "" {
		failure.Reason = "it is not a template that kcheck can run"
	}
	return failure
}
