package main

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

const injectedVolume = "gate"

// newInjector returns a webhook that adds a volume to each pod.
func newInjector() http.Handler {
	return &admission.Webhook{Handler: admission.HandlerFunc(inject)}
}

func inject(_ context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if *injects == "dropping-new-fields" {
		// This is what decoding does in a server that was built before Kubernetes had sidecar containers.
		for index := range pod.Spec.InitContainers {
			pod.Spec.InitContainers[index].RestartPolicy = nil
		}
	}
	isInjected := slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.Name == injectedVolume
	})
	if !isInjected || *injects == "each-time" {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: injectedVolume})
	}
	return admission.PatchResponseFromRaw(request.Object.Raw, must(json.Marshal(pod)))
}
