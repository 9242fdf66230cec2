package main

import (
	"context"
	"errors"
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// The tests' installs send the webhooks objects of many kinds, so the webhooks are not typed.
type object = *unstructured.Unstructured

type defaulter struct{}

func newDefaulter() http.Handler {
	return admission.WithDefaulter[object](runtime.NewScheme(), &defaulter{})
}

func (*defaulter) Default(ctx context.Context, sent object) error {
	sleep(ctx, *latency)
	if sent.GetKind() != "Widget" || hasSpecField(sent, "color") {
		return nil
	}
	return unstructured.SetNestedField(sent.Object, "grey", "spec", "color")
}

type validator struct{}

func newValidator() http.Handler {
	return admission.WithValidator[object](runtime.NewScheme(), &validator{})
}

func (*validator) ValidateCreate(ctx context.Context, sent object) (admission.Warnings, error) {
	sleep(ctx, *latency)
	if size, _, _ := unstructured.NestedInt64(sent.Object, "spec", "size"); size < 0 {
		return nil, errors.New("its size is negative")
	}
	if *needsOwner && !hasSpecField(sent, "owner") {
		return nil, errors.New("it has no owner")
	}
	return nil, nil
}

func (v *validator) ValidateUpdate(ctx context.Context, _, sent object) (admission.Warnings, error) {
	if *deniesUpdates {
		return nil, errors.New("it may not be changed")
	}
	return v.ValidateCreate(ctx, sent)
}

func (*validator) ValidateDelete(ctx context.Context, _ object) (admission.Warnings, error) {
	sleep(ctx, *latency)
	return nil, nil
}

func hasSpecField(sent object, name string) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(sent.Object, "spec", name)
	return found
}
