package main

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type EnvVar struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
}

type WebAppSpec struct {
	Image     string                      `json:"image"`
	Replicas  *int32                      `json:"replicas,omitempty"`
	Port      int32                       `json:"port"`
	Args      []string                    `json:"args,omitempty"`
	Env       []EnvVar                    `json:"env,omitempty"`
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
	Config    map[string]string           `json:"config,omitempty"`
}

type WebAppStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	ReadyReplicas      int32              `json:"readyReplicas"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

type WebApp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              WebAppSpec   `json:"spec"`
	Status            WebAppStatus `json:"status,omitzero"`
}

type WebAppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []WebApp `json:"items"`
}

func (app *WebApp) DeepCopyObject() runtime.Object {
	copied := *app
	app.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	app.Spec.Resources.DeepCopyInto(&copied.Spec.Resources)
	if app.Spec.Replicas != nil {
		copied.Spec.Replicas = new(*app.Spec.Replicas)
	}
	copied.Spec.Args = slices.Clone(app.Spec.Args)
	copied.Spec.Env = slices.Clone(app.Spec.Env)
	copied.Spec.Config = maps.Clone(app.Spec.Config)
	copied.Status.Conditions = slices.Clone(app.Status.Conditions)
	return &copied
}

func (list *WebAppList) DeepCopyObject() runtime.Object {
	copied := &WebAppList{TypeMeta: list.TypeMeta, ListMeta: *list.ListMeta.DeepCopy()}
	for i := range list.Items {
		copied.Items = append(copied.Items, *list.Items[i].DeepCopyObject().(*WebApp))
	}
	return copied
}

func addWebAppToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "examples.trimtab.dev", Version: "v1alpha1"}
	scheme.AddKnownTypes(version, &WebApp{}, &WebAppList{})
	metav1.AddToGroupVersion(scheme, version)
}
