package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A replica serves its old certificate until the kubelet refreshes the mount, so a caBundle keeps some earlier CAs.
const earlierCAsKept = 4

var caBundleOwners = map[string]struct{ apiVersion, kind, name string }{
	"validating": {"admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", operatorName},
	"mutating":   {"admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", operatorName},
	"conversion": {"apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets." + apiGroup},
}

func keepCABundlesFilled(ctx context.Context, api client.Client, certificate *servingCertificate) {
	if !makesItsOwnCertificate() {
		return
	}
	run := reconcileEverySecond
	if *injectsOnce {
		run = retry
	}
	run(ctx, func() error {
		ca, err := certificate.ca(ctx)
		if err != nil {
			return err
		}
		return injectCA(ctx, api, ca)
	})
}

func injectCA(ctx context.Context, api client.Client, ca []byte) error {
	var failures []error
	for target := range strings.SplitSeq(*injectsInto, ",") {
		owner := &unstructured.Unstructured{}
		owner.SetAPIVersion(caBundleOwners[target].apiVersion)
		owner.SetKind(caBundleOwners[target].kind)
		owner.SetName(caBundleOwners[target].name)
		failures = append(failures, client.IgnoreNotFound(injectInto(ctx, api, owner, ca)))
	}
	return errors.Join(failures...)
}

func injectInto(ctx context.Context, api client.Client, owner object, ca []byte) error {
	if err := api.Get(ctx, client.ObjectKeyFromObject(owner), owner); err != nil {
		return err
	}
	before := owner.DeepCopy()
	for _, clientConfig := range clientConfigsOf(owner) {
		encoded, _ := clientConfig["caBundle"].(string)
		bundle := must(base64.StdEncoding.DecodeString(encoded))
		clientConfig["caBundle"] = base64.StdEncoding.EncodeToString(bundleWith(ca, bundle))
	}
	if equality.Semantic.DeepEqual(before, owner) {
		return nil
	}
	return api.Update(ctx, owner)
}

func clientConfigsOf(owner object) (clientConfigs []map[string]any) {
	webhooks, _ := owner.Object["webhooks"].([]any)
	if conversion, found, _ := unstructured.NestedFieldNoCopy(owner.Object, "spec", "conversion", "webhook"); found {
		webhooks = []any{conversion}
	}
	for _, webhook := range webhooks {
		clientConfigs = append(clientConfigs, webhook.(map[string]any)["clientConfig"].(map[string]any))
	}
	return clientConfigs
}

func bundleWith(ca, bundle []byte) []byte {
	if *replacesCA {
		return ca
	}
	if bytes.Contains(bundle, ca) {
		return bundle
	}
	merged := slices.Clone(ca)
	for range earlierCAsKept {
		var earlier *pem.Block
		if earlier, bundle = pem.Decode(bundle); earlier != nil {
			merged = append(merged, pem.EncodeToMemory(earlier)...)
		}
	}
	return merged
}
