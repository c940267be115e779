// Prints the shape of Kubernetes' stable kinds as JSON, for trimtab-codegen.
//
// The Go struct tags are the only place that has field numbers, pointers, inlining and omitempty
// together. It reads no upstream documentation. Maintainers run it through `./dev generate`.
package main

import (
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apiextensionsv1 "k8s.io/apiextensions-api/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
)

type typeRef struct {
	Shape   string   `json:"shape"` // a scalar's name, or optional, box, list, map or struct
	Element *typeRef `json:"element,omitempty"`
	Package string   `json:"package,omitempty"`
	Name    string   `json:"name,omitempty"`
}

type field struct {
	Name      string  `json:"name"`
	Numbers   []int   `json:"numbers"` // of the inlined structs that hold it, then its own
	OmitEmpty bool    `json:"omitEmpty"`
	Type      typeRef `json:"type"`
}

type kind struct {
	Group      string `json:"group"`
	Version    string `json:"version"`
	Plural     string `json:"plural"` // empty when the kind has no endpoint of its own
	Namespaced bool   `json:"namespaced"`
}

type structInfo struct {
	Kind   *kind   `json:"kind,omitempty"`
	Base   string  `json:"base,omitempty"` // see baseStructNames
	Fields []field `json:"fields"`
}

// Types with a JSON or protobuf form of their own, which the C++ codecs implement by hand.
var handwritten = map[string]string{
	"Quantity": "quantity", "IntOrString": "int_or_string", "Time": "time",
	"MicroTime": "micro_time", "RawExtension": "json", "FieldsV1": "json_text", "JSON": "json",
}

// Types that are one of their fields in JSON, and a message in protobuf.
var unions = map[string][]string{
	"JSONSchemaPropsOrBool":        {"allows", "schema"},
	"JSONSchemaPropsOrArray":       {"schema", "schemas"},
	"JSONSchemaPropsOrStringArray": {"schema", "properties"},
}

var packages = map[string]map[string]*structInfo{}

// "k8s.io/api/apps/v1" is "apps_v1".
func getPackageName(t reflect.Type) string {
	return path.Base(path.Dir(t.PkgPath())) + "_" + path.Base(t.PkgPath())
}

func wrapType(shape string, element typeRef) typeRef {
	return typeRef{Shape: shape, Element: &element}
}

func describeType(t reflect.Type) typeRef {
	if shape, ok := handwritten[t.Name()]; ok {
		return typeRef{Shape: shape}
	}
	switch t.Kind() {
	case reflect.Bool, reflect.Int32, reflect.Int64, reflect.Float64, reflect.String:
		return typeRef{Shape: t.Kind().String()}
	case reflect.Pointer:
		switch element := describeType(t.Elem()); element.Shape {
		case "struct":
			return wrapType("box", element)
		case "time", "micro_time", "json", "json_text": // These have an unset state already.
			return element
		default:
			return wrapType("optional", element)
		}
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return typeRef{Shape: "bytes"}
		}
		if _, isMessage := t.MethodByName("Marshal"); isMessage {
			return typeRef{Shape: "wrapped_strings"}
		}
		return wrapType("list", describeType(t.Elem()))
	case reflect.Map:
		return wrapType("map", describeType(t.Elem()))
	case reflect.Struct:
		addStruct(t)
		return typeRef{Shape: "struct", Package: getPackageName(t), Name: t.Name()}
	}
	log.Fatalf("no C++ form for %v", t)
	return typeRef{}
}

func collectFields(t reflect.Type, outer []int) []field {
	fields := []field{}
	for i := range t.NumField() {
		member := t.Field(i)
		if member.Name == "TypeMeta" {
			continue
		}
		name, options, _ := strings.Cut(member.Tag.Get("json"), ",")
		if names, ok := unions[t.Name()]; ok {
			name, options = names[i], "omitempty"
		}
		numbers := append(slices.Clone(outer), findFieldNumber(t, member))
		if name == "" {
			fields = append(fields, collectFields(member.Type, numbers)...)
			continue
		}
		omitEmpty := strings.Contains(options, "omit")
		fields = append(fields, field{name, numbers, omitEmpty, describeType(member.Type)})
	}
	return fields
}

// The number in generated.proto is the one on the wire; a few struct tags disagree with it.
func findFieldNumber(t reflect.Type, member reflect.StructField) int {
	message := regexp.MustCompile(`(?s)\nmessage ` + t.Name() + ` \{.*?\n\}`).
		FindString(readSource(t, "generated.proto"))
	names := member.Name
	if _, tagged, ok := strings.Cut(member.Tag.Get("protobuf"), "name="); ok {
		names += "|" + regexp.QuoteMeta(strings.Split(tagged, ",")[0])
	}
	if tagged := strings.Split(member.Tag.Get("json"), ",")[0]; tagged != "" {
		names += "|" + regexp.QuoteMeta(strings.NewReplacer("$", "", "-", "").Replace(tagged))
	}
	match := regexp.MustCompile(`(?im)^  [^/\n]+ (?:` + names + `) = (\d+);`).
		FindStringSubmatch(message)
	if match == nil {
		log.Fatalf("%v.%s is not in generated.proto", t, member.Name)
	}
	number, _ := strconv.Atoi(match[1])
	return number
}

func addStruct(t reflect.Type) *structInfo {
	name := getPackageName(t)
	if packages[name] == nil {
		packages[name] = map[string]*structInfo{}
	}
	if packages[name][t.Name()] == nil {
		added := &structInfo{Base: getBaseStructName(t)}
		packages[name][t.Name()] = added
		added.Fields = collectFields(t, nil)
	}
	return packages[name][t.Name()]
}

var sources = map[string]string{}

// readSource returns the concatenated files that match pattern in the package of t.
func readSource(t reflect.Type, pattern string) string {
	key := t.PkgPath() + "/" + pattern
	if _, ok := sources[key]; !ok {
		dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", t.PkgPath()).Output()
		exitOnError(err)
		files, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), pattern))
		exitOnError(err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			exitOnError(err)
			sources[key] += string(text)
		}
	}
	return sources[key]
}

func addKind(gvk schema.GroupVersionKind, t reflect.Type) {
	added := &kind{Group: gvk.Group, Version: gvk.Version}
	markers := regexp.MustCompile(`(?:\n(?://.*)?)*\ntype ` + t.Name() + ` struct`).
		FindString(readSource(t, "types*.go"))
	if strings.Contains(markers, "+genclient\n") && !strings.Contains(markers, "+genclient:noVerbs") {
		plural, _ := meta.UnsafeGuessKindToResource(gvk)
		added.Plural = plural.Resource
		added.Namespaced = !strings.Contains(markers, "+genclient:nonNamespaced")
	}
	addStruct(t).Kind = added
}

// getMinorVersion returns 38 if this program was built with k8s.io/api v0.38.0.
func getMinorVersion() int {
	info, _ := debug.ReadBuildInfo()
	index := slices.IndexFunc(info.Deps, func(m *debug.Module) bool { return m.Path == "k8s.io/api" })
	minorVersion, err := strconv.Atoi(strings.Split(info.Deps[index].Version, ".")[1])
	exitOnError(err)
	return minorVersion
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	exitOnError(admissionv1.AddToScheme(scheme.Scheme))
	exitOnError(apidiscoveryv2.AddToScheme(scheme.Scheme))
	exitOnError(apiextensionsv1.AddToScheme(scheme.Scheme))
	exitOnError(apiregistrationv1.AddToScheme(scheme.Scheme))
	stable := regexp.MustCompile(`^v\d+$`)
	for gvk, t := range scheme.Scheme.AllKnownTypes() {
		_, isList := t.FieldByName("Items")
		// The meta types are registered in every group, and belong to the core one.
		foreign := getPackageName(t) == "meta_v1" && gvk.Group != ""
		included := !isList || t.Name() == "APIGroupDiscoveryList"
		if stable.MatchString(gvk.Version) && included && !foreign {
			addKind(gvk, t)
		}
	}
	for _, extra := range []any{metav1.Condition{}, metav1.ListMeta{}, metav1.LabelSelector{}} {
		addStruct(reflect.TypeOf(extra))
	}
	mergeSplitStructs()
	addRemovedKinds()
	dump := map[string]any{"minorVersion": getMinorVersion(), "packages": packages}
	exitOnError(json.NewEncoder(os.Stdout).Encode(dump))
}
