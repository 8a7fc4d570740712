package crd

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/utils/ptr"
)

// Document is the JSON form of an object.
type Document = map[string]any

// Decode gives a copy of a document as admission sees it: pruned, and with defaults.
func (s *Schema) Decode(sent Document) Document {
	decoded, _ := s.decode(withoutNulls(sent, s.root))
	return decoded
}

// withoutNulls copies a document without the null fields that its schema does not allow.
// A patch or a create drops them. Server-side apply does not, and is refused for them.
func withoutNulls(document Document, s *structural.Structural) Document {
	var drop func(value any, s *structural.Structural)
	drop = func(value any, s *structural.Structural) {
		items, _ := value.([]any)
		for _, item := range items {
			drop(item, ptr.Deref(s, structural.Structural{}).Items)
		}
		fields, _ := value.(Document)
		for name, child := range fields {
			described := property(s, name)
			if drop(child, described); child == nil && (described == nil || !described.Nullable) {
				delete(fields, name)
			}
		}
	}
	document = runtime.DeepCopyJSON(document)
	drop(document, s)
	return document
}

// decode also gives the faults for which a strict API server refuses a document before admission.
func (s *Schema) decode(sent Document) (decoded Document, faults []Fault) {
	decoded = runtime.DeepCopyJSON(sent)
	_, _, unknown, err := objectmeta.GetObjectMetaWithOptions(decoded, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		faults = append(faults, metadataFault(sent, err))
	}
	if !s.keepsUnknown {
		unknown = append(unknown, pruning.PruneWithOptions(decoded, s.root, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	}
	malformed, embedded := objectmeta.CoerceWithOptions(nil, decoded, s.root, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if malformed != nil {
		faults = append(faults, s.invalid(sent, malformed))
	}
	for _, path := range slices.Concat(unknown, embedded) {
		faults = append(faults, s.unknownField(sent, s.locate(sent, path)))
	}
	defaulting.Default(decoded, s.root)
	return decoded, faults
}

// Judge lists the faults of a document that is created, or that replaces a stored one.
func (s *Schema) Judge(ctx context.Context, sent, stored Document) []Fault {
	sent = maps.Clone(sent)
	// What a tool makes of a whole section that is null, such as status, differs too much to call it wrong.
	maps.DeleteFunc(sent, func(_ string, value any) bool { return value == nil })
	next, faults := s.decode(sent)
	if s.ownStatus {
		delete(next, "status")
	}
	var previous Document
	if stored != nil {
		previous = s.Decode(stored)
		if status, has := previous["status"]; has && s.ownStatus {
			next["status"] = status
		}
	}
	ofSchema, ofRules := s.validate(ctx, next, previous)
	for _, err := range ofSchema {
		faults = append(faults, s.invalid(next, err))
	}
	for _, err := range ofRules {
		faults = append(faults, s.brokenRule(next, previous, err))
	}
	return onePerCause(faults)
}

// validate follows the API server's strategy for custom resources.
func (s *Schema) validate(ctx context.Context, next, previous Document) (ofSchema, ofRules field.ErrorList) {
	var old any
	var options []cel.Option
	if previous == nil {
		ofSchema = validation.ValidateCustomResource(nil, next, s.validator)
	} else {
		// Ratcheting: what is invalid already may stay as it is.
		pair := common.NewCorrelatedObject(next, previous, &model.Structural{Structural: s.root})
		old, options = previous, []cel.Option{cel.WithRatcheting(pair)}
		ofSchema = validation.ValidateCustomResourceUpdate(nil, next, previous, s.validator, validation.WithRatcheting(pair))
	}
	if count, isWhole := s.locate(next, s.replicas).value.(int64); isWhole && (count < 0 || count > math.MaxInt32) {
		ofSchema = append(ofSchema, field.Invalid(field.NewPath(s.replicas), count, fmt.Sprintf("must be from 0 to %d", math.MaxInt32)))
	}
	ofSchema = append(ofSchema, objectmeta.Validate(ctx, nil, next, s.root, false)...)
	if previous == nil || len(listtype.ValidateListSetsAndMaps(nil, s.root, previous)) == 0 {
		ofSchema = append(ofSchema, listtype.ValidateListSetsAndMaps(nil, s.root, next)...)
	}
	if !slices.ContainsFunc(ofSchema, blocksRules) && s.rules() != nil {
		ofRules, _ = s.rules().Validate(ctx, nil, s.root, next, old, celconfig.RuntimeCELCostBudget, options...)
	}
	return ofSchema, ofRules
}

func blocksRules(err *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}, err.Type)
}

// onePerCause drops the faults that follow from others.
func onePerCause(faults []Fault) []Fault {
	follows := func(f, cause Fault) bool {
		switch {
		case cause.Intended != "":
			return f.Type == Missing && cause.Intended.Within(f.Field) || f.Type == BrokenRule && cause.Intended.Within(f.Field)
		case f.Type == NoAlternative:
			return cause.Type != NoAlternative && !cause.inAlternative && cause.Field.Within(f.Field)
		case f.inAlternative:
			return cause.Type == NoAlternative && f.Field.Within(cause.Field)
		}
		return cause.Type == WrongType && f.Type != WrongType && f.Field == cause.Field
	}
	var kept []Fault
	for _, f := range faults {
		repeated := slices.ContainsFunc(kept, func(other Fault) bool {
			return other.Field == f.Field && (other.Message == f.Message || f.Type == WrongType)
		})
		if !repeated && !slices.ContainsFunc(faults, func(cause Fault) bool { return follows(f, cause) }) {
			kept = append(kept, f)
		}
		if len(kept) == maxFaults {
			break
		}
	}
	slices.SortStableFunc(kept, func(a, b Fault) int { return strings.Compare(string(a.Field), string(b.Field)) })
	return kept
}

// An object with more faults than this is of another kind altogether.
const maxFaults = 50
