package policy

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	plugin "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// program is a compiled policy. It is safe for concurrent use.
type program struct {
	spec     *admissionv1.ValidatingAdmissionPolicySpec
	compiler *plugin.CompositedCompiler
	// A message is compiled when a validation first fails.
	conditions, validations []plugin.CompilationResult
	messages                []func() plugin.CompilationResult
	// unusable is set if a part does not compile, which a newer cluster may do.
	unusable *cluster.Unknown
}

type expression struct {
	name, text string
	result     *cel.Type
}

func (e expression) GetName() string          { return e.name }
func (e expression) GetExpression() string    { return e.text }
func (e expression) ReturnTypes() []*cel.Type { return []*cel.Type{e.result} }

func compile(policy *admissionv1.ValidatingAdmissionPolicy) *program {
	p := &program{spec: &policy.Spec}
	unusable := func(err error) {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		p.unusable = cmp.Or(p.unusable, &cluster.Unknown{Cause: "the policy " + policy.Name + " does not compile: " + reason,
			Remedy: "mend it, or upgrade kcheck"})
	}
	var err error
	if p.compiler, err = plugin.NewCompositedCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())); err != nil {
		unusable(err)
		return p
	}
	declared := plugin.OptionalVariableDeclarations{HasParams: policy.Spec.ParamKind != nil, HasAuthorizer: true}
	checked := func(result plugin.CompilationResult) plugin.CompilationResult {
		if result.Error != nil {
			unusable(result.Error)
		}
		return result
	}
	one := func(text string, result *cel.Type) plugin.CompilationResult {
		return p.compiler.CompileCELExpression(expression{text: text, result: result}, declared, environment.StoredExpressions)
	}
	for _, variable := range policy.Spec.Variables {
		checked(p.compiler.CompileAndStoreVariable(expression{variable.Name, variable.Expression, cel.AnyType}, declared, environment.StoredExpressions))
	}
	for _, condition := range policy.Spec.MatchConditions {
		p.conditions = append(p.conditions, checked(one(condition.Expression, cel.BoolType)))
	}
	for _, validation := range policy.Spec.Validations {
		p.validations = append(p.validations, checked(one(validation.Expression, cel.BoolType)))
		p.messages = append(p.messages, sync.OnceValue(func() plugin.CompilationResult { return one(validation.MessageExpression, cel.StringType) }))
	}
	return p
}

// input is what expressions see, by the names of their variables.
type input struct {
	variables          document
	placeholdersFilled bool
}

// with gives a copy in which one variable has another value.
func (in input) with(name string, value any) input {
	changed := input{document{name: value}, in.placeholdersFilled}
	for other, value := range in.variables {
		if other != name {
			changed.variables[other] = value
		}
	}
	return changed
}

type activation struct {
	reader
	input    document
	composed ref.Val
}

func (a *activation) ResolveName(name string) (any, bool) {
	value, known := a.input[name]
	switch {
	case name == plugin.VariableVarName:
		return a.composed, true
	case name == plugin.ObjectVarName:
		return a.value(value, new(object.Path)), true
	case known:
		return a.value(value, nil), true
	}
	return nil, false
}

func (a *activation) Parent() interpreter.Activation { return nil }

// outcome is what one expression gave.
type outcome struct {
	value   ref.Val
	err     error
	unknown *cluster.Unknown
	field   object.Path
}

func (o outcome) is(wanted types.Bool) bool { return o.err == nil && o.value == wanted }

// run evaluates variables anew for each expression, so that it learns what they read.
func (p *program) run(ctx context.Context, compiled plugin.CompilationResult, in input) outcome {
	a := &activation{reader: reader{placeholdersFilled: in.placeholdersFilled}, input: in.variables}
	a.composed = p.compiler.CreateContext(ctx).Variables(a)
	value, _, err := compiled.Program.ContextEval(ctx, a)
	if err != nil && ctx.Err() != nil {
		a.unknown = &cluster.Unknown{Cause: "time ran out while a policy was evaluated", Remedy: "try again"}
	}
	return outcome{value, err, a.unknown, a.last}
}

// failure is a validation that does not pass, or may not.
type failure struct {
	outcome
	// expression is empty if a match condition broke.
	expression, message string
}

// validate follows the API server's validator. If confidential, messages quote no values.
func (p *program) validate(ctx context.Context, in input, confidential bool) (failures []failure) {
	var undecided *cluster.Unknown
	var broken *outcome
	for _, condition := range p.conditions {
		// The API server gives match conditions no namespace.
		switch result := p.run(ctx, condition, in.with(plugin.NamespaceVarName, nil)); {
		case result.is(false):
			return nil
		case result.unknown != nil:
			undecided = result.unknown
		case result.err != nil:
			broken = &result
		}
	}
	ignoresErrors := p.spec.FailurePolicy != nil && *p.spec.FailurePolicy == admissionv1.Ignore
	if broken != nil && ignoresErrors {
		return nil
	} else if broken != nil {
		broken.unknown = undecided
		return []failure{{outcome: *broken, message: "a match condition fails with an error"}}
	}
	for i, compiled := range p.validations {
		result := p.run(ctx, compiled, in)
		if result.is(true) || result.err != nil && result.unknown == nil && ignoresErrors {
			continue
		}
		result.unknown = cmp.Or(result.unknown, undecided)
		f := failure{result, p.spec.Validations[i].Expression, p.spec.Validations[i].Message}
		if p.spec.Validations[i].MessageExpression != "" && !confidential && result.err == nil && result.unknown == nil {
			f.message = cmp.Or(p.message(ctx, i, in), f.message)
		}
		failures = append(failures, f)
	}
	return failures
}

func (p *program) message(ctx context.Context, validation int, in input) string {
	compiled := p.messages[validation]()
	if compiled.Error != nil {
		return ""
	}
	result := p.run(ctx, compiled, in)
	text, _ := result.value.(types.String)
	return strings.TrimSpace(string(text))
}
