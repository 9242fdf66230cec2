package main

import (
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	hubs "sigs.k8s.io/controller-runtime/pkg/conversion"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"
)

const apiGroup = "acme.example"

// Widget has the fields that both versions share.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              map[string]any `json:"spec,omitzero"`
	Status            map[string]any `json:"status,omitzero"`
}

type widgetV1 struct{ Widget }
type widgetV1alpha1 struct{ Widget }

func newConverter() http.Handler {
	if *convert == "none" {
		return http.NotFoundHandler()
	}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: apiGroup, Version: "v1", Kind: "Widget"}, &widgetV1{})
	scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: apiGroup, Version: "v1alpha1", Kind: "Widget"}, &widgetV1alpha1{})
	return conversion.NewWebhookHandler(scheme, conversion.NewRegistry())
}

func (*widgetV1) Hub() {}

func (old *widgetV1alpha1) ConvertTo(hub hubs.Hub) error {
	old.convertInto(&hub.(*widgetV1).Widget)
	return nil
}

func (old *widgetV1alpha1) ConvertFrom(hub hubs.Hub) error {
	hub.(*widgetV1).convertInto(&old.Widget)
	return nil
}

func (source *Widget) convertInto(target *Widget) {
	target.ObjectMeta, target.Spec, target.Status = source.ObjectMeta, source.Spec, source.Status
	delete(target.Spec, *convert)
}

func (source *Widget) deepCopy() Widget {
	return Widget{source.TypeMeta, *source.ObjectMeta.DeepCopy(), runtime.DeepCopyJSON(source.Spec), runtime.DeepCopyJSON(source.Status)}
}

func (source *widgetV1) DeepCopyObject() runtime.Object { return &widgetV1{source.deepCopy()} }
func (source *widgetV1alpha1) DeepCopyObject() runtime.Object {
	return &widgetV1alpha1{source.deepCopy()}
}
