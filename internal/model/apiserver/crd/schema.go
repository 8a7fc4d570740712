package crd

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Schema is one served version of a definition. It is safe for concurrent use.
type Schema struct {
	Kind       object.Kind
	Definition *object.Object
	// Transitions means that some rule compares an object with its earlier self.
	Transitions bool

	root      *structural.Structural
	validator validation.SchemaValidator
	// rules are slow to compile, and are not needed for defaults.
	rules func() *cel.Validator
	// ownStatus means that status is written apart from the rest.
	ownStatus bool
	// replicas is the path of the field that the subresource scale sets, if there is one.
	replicas string
	// keepsUnknown is the setting of definitions that were made in v1beta1.
	keepsUnknown bool
}

// Compile prepares one version. It gives nil if the definition does not serve that
// version. The minor is the x of Kubernetes 1.x, or 0 if unknown.
func Compile(definition *object.Object, versionName string, minor int) (*Schema, error) {
	spec, err := specOf(definition)
	if err != nil {
		return nil, errors.New("it is malformed")
	}
	i := slices.IndexFunc(spec.Versions, func(v definedVersion) bool { return v.Name == versionName && ptr.Deref(v.Served, true) })
	if definition.GVK.Version != "v1" || i < 0 {
		return nil, nil
	}
	source := []byte(spec.Versions[i].Schema.OpenAPIV3Schema)
	// A snapshot holds the schema as one text.
	if packed := ""; json.Unmarshal(source, &packed) == nil {
		source = []byte(packed)
	}
	var written apiextensionsv1.JSONSchemaProps
	if json.Unmarshal(source, &written) != nil || written.Type == "" {
		return nil, errors.New("its schema is missing or malformed")
	}
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&written, &internal, nil); err != nil {
		return nil, err
	}
	root, err := structural.NewStructural(&internal)
	if err != nil {
		return nil, err
	}
	// A release checks only the formats that the one before it knows.
	formats := version.MajorMinor(1, uint(cmp.Or(minor, object.KnownMinor)-1))
	validator, _, err := validation.NewSchemaValidatorForVersion(&internal, formats)
	if err != nil {
		return nil, err
	}
	return &Schema{
		Definition: definition, root: root, validator: validator, Transitions: bytes.Contains(source, []byte("oldSelf")),
		rules:     sync.OnceValue(func() *cel.Validator { return cel.NewValidator(root, true, celconfig.PerCallLimit) }),
		ownStatus: spec.Versions[i].Subresources.Status != nil, keepsUnknown: spec.PreserveUnknownFields,
		replicas: strings.TrimPrefix(spec.Versions[i].Subresources.Scale.SpecReplicasPath, "."),
		Kind: object.Kind{
			GroupVersionKind: schema.GroupVersionKind{Group: spec.Group, Version: versionName, Kind: spec.Names.Kind},
			Resource:         spec.Names.Plural, Namespaced: spec.Scope != "Cluster",
		},
	}, nil
}

// definedSpec leaves the schemas unparsed, since they run to megabytes and only one is needed.
type definedSpec struct {
	Group, Scope          string
	Names                 struct{ Kind, Plural string }
	Versions              []definedVersion
	PreserveUnknownFields bool
}

type definedVersion struct {
	Name         string
	Served       *bool
	Schema       struct{ OpenAPIV3Schema json.RawMessage }
	Subresources struct {
		Status *struct{}
		Scale  struct{ SpecReplicasPath string }
	}
}

// specOf reads a manifest's JSON, since its Value has no schemas.
func specOf(definition *object.Object) (definedSpec, error) {
	document := definition.JSON
	if document == nil {
		document, _ = json.Marshal(Content(definition)) // It was decoded from JSON.
	}
	var decoded struct{ Spec definedSpec }
	err := json.Unmarshal(document, &decoded)
	return decoded.Spec, err
}
