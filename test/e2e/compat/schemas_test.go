// The ring's schema and the chart's values.

package compat

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// schema is the part of JSON Schema that the CRD and the chart have in common.
type schema struct {
	// Type is a name, or in the chart a list of names.
	Type       any
	Properties map[string]schema
	Required   []string
	Items      *schema
	// AdditionalProperties is a schema or a boolean.
	AdditionalProperties json.RawMessage
	Enum                 []string
	Default              json.RawMessage
}

func (s schema) addTo(t *testing.T, fields offer, path string) {
	types, several := s.Type.([]any)
	if !several {
		types = []any{s.Type}
	}
	for _, name := range types {
		fields.add("%s %v", path, name)
	}
	for _, choice := range s.Enum {
		fields.add("%s may be %s", path, choice)
	}
	if s.Default != nil {
		fields.add("%s defaults to %s", path, s.Default)
	}
	for name, property := range s.Properties {
		member := strings.TrimSuffix(path, ".") + "." + name
		property.addTo(t, fields, member)
		if !slices.Contains(s.Required, name) {
			fields.add("%s is optional", member)
		}
	}
	if s.Items != nil {
		s.Items.addTo(t, fields, path+"[]")
	}
	if values := string(s.AdditionalProperties); strings.HasPrefix(values, "{") {
		decode[schema](t, values).addTo(t, fields, path+".*")
	}
}

func TestRingSchema(t *testing.T) {
	t.Parallel()
	crd := decode[struct {
		Spec struct {
			Group, Scope string
			Names        map[string]any
			Versions     []struct {
				Name         string
				Served       bool
				Subresources map[string]any
				Schema       struct{ OpenAPIV3Schema schema }
			}
		}
	}](t, ringCRD(t)).Spec

	fields := offer{}
	fields.add("group %s", crd.Group)
	fields.add("scope %s", crd.Scope)
	for _, name := range []string{"kind", "listKind", "plural", "singular"} {
		fields.add("%s %s", name, crd.Names[name])
	}
	for _, version := range crd.Versions {
		if !version.Served {
			continue
		}
		version.Schema.OpenAPIV3Schema.addTo(t, fields, version.Name+" .")
		for subresource := range version.Subresources {
			fields.add("%s subresource %s", version.Name, subresource)
		}
	}
	fields.check(t, "ring-schema.txt")
}

func TestChartValues(t *testing.T) {
	t.Parallel()
	values := offer{}
	decode[schema](t, read(t, *checkout, "deploy", "chart", "values.schema.json")).addTo(t, values, ".")
	addDefaults(values, "", decode[any](t, read(t, *checkout, "deploy", "chart", "values.yaml")))
	values.check(t, "chart-values.txt")
}

func addDefaults(values offer, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			addDefaults(values, path+"."+name, member)
		}
	case string:
		values.add("%s defaults to %q", path, value)
	default:
		values.add("%s defaults to %v", path, value)
	}
}
