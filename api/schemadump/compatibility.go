package main

// Keeps C++ programs compiling where Kubernetes has removed or replaced a Go type.

import (
	"log"
	"math"
	"reflect"
	"slices"
)

// unassignedFieldNumber is a protobuf field number that no Kubernetes message uses.
const unassignedFieldNumber = math.MaxUint8

// baseStructNames maps a struct that Kubernetes has split off to the struct that its fields used
// before. Those fields keep the base struct as their C++ type, with the encoding of the new one.
var baseStructNames = map[string]string{
	"k8s.io/api/resource/v1.CounterRequirement": "Counter", // Since 1.38.
}

// getBaseStructName returns the entry of baseStructNames for t, or an empty string.
func getBaseStructName(t reflect.Type) string {
	return baseStructNames[t.PkgPath()+"."+t.Name()]
}

// mergeSplitStructs gives each base struct a member for every field of its split struct.
func mergeSplitStructs() {
	for _, structs := range packages {
		for name, split := range structs {
			if split.Base == "" {
				continue
			}
			base := structs[split.Base]
			if base == nil {
				log.Fatalf("%s, the base struct of %s, no longer exists", split.Base, name)
			}
			for i, splitField := range split.Fields {
				index := slices.IndexFunc(base.Fields, func(f field) bool { return f.Name == splitField.Name })
				if index >= 0 {
					split.Fields[i].Type = base.Fields[index].Type
					continue
				}
				// Protobuf needs a number, but the base message may use this field's for another.
				splitField.Numbers = []int{unassignedFieldNumber - i}
				base.Fields = append(base.Fields, splitField)
			}
		}
	}
}

// addRemovedKinds declares the kinds that Kubernetes 1.34 had and k8s.io/api no longer has.
func addRemovedKinds() {
	packages["core_v1"]["PodStatusResult"] = &structInfo{
		Kind: &kind{Version: "v1"},
		Fields: []field{
			{"metadata", []int{1}, true, typeRef{Shape: "struct", Package: "meta_v1", Name: "ObjectMeta"}},
			{"status", []int{2}, true, typeRef{Shape: "struct", Package: "core_v1", Name: "PodStatus"}},
		},
	}
}
