"""The details and limits of each finding that are too long for its `Rule`. They are Markdown, for its page only."""

_UNRUN_JOB = (
    "A Job that was replaced by a stand-in never lowers the severity. If such a Job runs before the failure, and its "
    "RBAC rules let it change the object that failed, the finding names the Job. `--pull` or `--image` runs the Job."
)
_ONLY_IN_A_RESTORE = "The finding is a warning if only the `restore` situation shows it."

NOTES: dict[str, list[str]] = {
    "blocked-by-firewall": [
        "The two open ports come from the control plane's rule for private clusters, in Google's [Automatically "
        "created firewall rules](https://cloud.google.com/kubernetes-engine/docs/concepts/firewall-rules). The "
        "imitated firewall has not been compared with a running GKE cluster.",
        "Without `--platform gke`, hookrace does not look for this finding.",
    ],
    "blocked-by-network-policy": [
        "The test cluster has no network plugin that enforces NetworkPolicies. hookrace reads the policies, and drops "
        "the API server's packets on the node if the policies open the port to nobody, or only to pods.",
        "hookrace assumes that any `ipBlock` covers the API server.",
        "If the manifests contain a network plugin's own kind of policy, hookrace judges no policy.",
        "If several policies select the server, the finding points at the policy that selects the fewest other "
        "workloads.",
    ],
    "certificate-not-reloaded": [
        "The 15 s allow for controller-runtime, which reads its certificate every 10 s. The wait is longer if the "
        "server's `livenessProbe` has a longer period, or begins to fail. A server that polls less often than that "
        "gets the finding although it reloads later.",
        "A server that exits, or is restarted, and then serves the new certificate has reloaded it.",
        "The finding is info for a stand-in, which gets it only with a `subPath` mount. It is also info if the "
        "certificate is in the manifests and the pods have a checksum annotation, with which charts roll pods.",
    ],
    "deadlock": [
        "The finding names each step of the cycle. Its patch lets the servers start in the order of the install.",
        "After a cluster restart, the blocked Kubernetes component can be kube-proxy, the controller manager, the "
        "scheduler or the API server.",
        "During that restart, hookrace also sends a new node's requests as dry runs: its certificate request, its "
        "Node and its Lease. The server is assumed not to run on a control plane node that survives.",
        _ONLY_IN_A_RESTORE,
    ],
    "drain-blocked": ["Replicas that fit on no node of the test cluster do not have to be Ready."],
    "drops-fields": [
        "The server's real image must run. A field that this version of Kubernetes itself drops does not count.",
        "Many servers change only the pods that opt in. Give such a pod with `--probe`.",
    ],
    "drift-fight": [
        "If the other controller is the AKS admissions enforcer, the finding is a warning only with `--platform aks`."
    ],
    "hang-blocks": [
        "hookrace reports a request that times out, and a request from Kubernetes itself or from an unrelated "
        "application that waits 5 s or more. The scheduler and the controller manager allow 5 s for one lease renewal.",
        "If `failurePolicy: Fail` rejects an unrelated application's request anyway, the request counts only if it "
        "waits longer than the default timeout of 10 s.",
        "A stand-in hangs but still passes its readiness and liveness probes. A real server is frozen completely, with "
        "SIGSTOP.",
        "The finding is left out if the only failed requests are those of a [`blocks-system`](blocks-system.md) "
        "finding for the same server.",
    ],
    "install-fails": [
        "The causes include an object that the API server, Pod Security admission or OLM rejects, a Job that keeps "
        "failing, and an object that is applied before its Namespace exists or before its kind is served.",
        _UNRUN_JOB,
    ],
    "missing-object": [
        "There is one finding for each missing object. It gives the field that refers to the object, and the most "
        "similar name that your manifests do define."
    ],
    "never-answers": [
        "Without a real image, hookrace reports only what the manifests show, such as a readiness probe that uses "
        "HTTP on the TLS port.",
        "With a real image, the finding gives the exit code, the server's requests that the API server rejected, and "
        "the last lines of the log.",
    ],
    "node-loss-gap": ["At either severity, the finding says for how long calls failed."],
    "not-exercised": [
        "Each situation, webhook and workload gets its own finding, so that you can accept each one separately. Even "
        "an accepted finding is never a passing JUnit case.",
        "The finding is left out if another finding explains why the situation ended or why the server is down.",
        "hookrace assumes that a workload registers webhooks at run time if the workload has a Service, and its "
        "ServiceAccount may create webhook configurations or fill an empty configuration from your manifests. A "
        "wildcard permission counts only if the name of the Service or of a port refers to a webhook.",
    ],
    "orphaned-webhook": [
        "Objects of one release that remain for the same reason are one finding.",
        "If the remaining webhook blocks a second install, this finding replaces the `never-answers`, `self-deadlock` "
        "or `stuck-uninstall` finding of that install.",
    ],
    "rollout-gap": [
        "A stand-in exits on SIGTERM, which says nothing about your server. Without a real image, the finding is "
        "therefore a warning only if the manifests give evidence, such as a strategy that stops the last pod before a "
        "new pod is Ready, or a grace period of at most 1 s. Otherwise the finding is info.",
        "The gap can last only milliseconds, so a test request meets it only by chance. A stand-in that stops at once "
        "therefore gets the finding in every run, even if no call was lost.",
        "With a real image, only a lost call causes the finding, and the advice depends on how the server stopped.",
        "The finding is info if the server's webhooks receive only their own custom resources or objects that opt in, "
        "and either the webhooks have `failurePolicy: Ignore` and do not mutate pods, or the server is a stand-in with "
        "one replica whose rollout keeps a pod Ready.",
        "The finding is also info if the rollout stops the old pod first, and the new pod needs the old pod's host "
        "port or volume.",
    ],
    "rollout-stuck": ["The pod must stay unschedulable for 10 s."],
    "rotation-gap": [
        "The finding is a warning if calls to a real server fail while the `caBundle` has both the old and the new CA. "
        "With a stand-in, that is info, because the manifests do not show how your server reloads its certificate.",
        "The finding is also info if the Issuer is SelfSigned, and calls fail only when the old CA is removed at once. "
        "cert-manager does that before version 1.19. If the install's own cert-manager does, the finding is a warning.",
        "The finding is also a warning if a `caBundle` never gets the new CA, or if a pod does not recover.",
        "Calls that fail for a while after hookrace has deleted a generated certificate are info. Calls that fail "
        "while a server restarts to load the new certificate are not reported.",
    ],
    "schema-tightened": [
        "The finding shows the object, the field and the API server's error. It also says whether validation "
        "ratcheting still lets clients update the objects that are already stored.",
        "The same change to several fields of the same name is one finding.",
    ],
    "selector-conflict": [
        "The finding is a warning only with `--platform aks` or `--only enforcer`.",
        "hookrace also reports the finding if a real server keeps reverting the enforcer's change.",
    ],
    "self-deadlock": [
        "hookrace considers the server's Namespace, ServiceAccount, workload, pods, pod bindings, pod status, "
        "Certificate, Secrets, ConfigMaps, tokens, Service and EndpointSlices. With a real image, hookrace also "
        "considers the requests that the server sent.",
        _ONLY_IN_A_RESTORE,
    ],
    "upgrade-fails": [
        "There is one finding for each object that is rejected in the upgrade or in its rollback. If "
        "[`install-fails`](install-fails.md) already reports the object, this finding is left out.",
        _UNRUN_JOB,
    ],
    "upgrade-gap": [
        "The finding is an error if calls keep failing after the upgrade or its rollback, if the upgrade restores a "
        "placeholder `caBundle` that nothing fills again, or if a rollback leaves a webhook unregistered.",
        "The finding is a warning if a rollback leaves `failurePolicy: Ignore` on a webhook that had `Fail`.",
        "If calls fail only because pods are replaced, the conditions of [`rollout-gap`](rollout-gap.md) apply, and "
        "the gap is reported once.",
    ],
    "restarts-while-starting": [
        "An exit with code 0 within 10 s of a new certificate does not count. Some servers load a certificate that way."
    ],
    "unreachable-from-control-plane": [
        "The limit on EKS comes from [Calico's guide to EKS](https://docs.tigera.io/calico/latest/getting-started/"
        "kubernetes/managed-public-cloud/eks). Istio's rules come from its [annotations](https://istio.io/latest/docs/"
        "reference/config/annotations/) and its [PeerAuthentication](https://istio.io/latest/docs/reference/config/"
        "security/peer_authentication/). Neither imitation has been compared with a running cluster.",
        "hookrace decides from your manifests which ports are out of reach. No sidecar runs, and a stand-in never "
        "gets the node's network, so a proof does not show whether the pod's ports are free on the host.",
        "With `--platform istio`, each namespace is in the mesh and strict, unless a label, an annotation or a "
        "PeerAuthentication of your input says otherwise. Ambient mode and `Sidecar` resources are not considered.",
    ],
    "wrong-certificate": [
        "If a real server has several replicas, hookrace also opens a TLS connection to each. It reports a `caBundle` "
        "that still trusts only some of them after 25 s.",
        "A cert-manager Certificate is at fault if it can never be issued, lacks the Service's DNS name, allows only "
        "client authentication, names an Issuer that has another name or namespace, or fills a Secret that the server "
        "does not mount.",
        "The `caBundle` is at fault if its source is missing or belongs to another CA, or if it is injected from a "
        "Secret without the `cert-manager.io/allow-direct-injection` annotation.",
        "A certificate or CA in your manifests is at fault if it has the wrong name or signer, or has expired. A "
        "program that generates the certificate is at fault if its RBAC rules do not let it write the certificate.",
        "An empty `caBundle` is not reported if the install's RBAC rules allow writing webhook configurations, because "
        "the server may fill the `caBundle` itself.",
    ],
    "wrong-service": [
        "The finding is an error if the Service is missing, selects no pod, lacks the port that the webhook calls, or "
        "targets a port name that no container declares. Conversion webhooks are checked too.",
        "The finding is a warning if the Service also selects other pods, or if it targets another port number than "
        "the container declares. Either number may be the wrong one, so the finding has a patch only if the "
        "container's arguments or environment variables name its port.",
        "A numeric `targetPort` is not checked if the container declares no ports, if its named ports have other "
        "uses, or if its arguments, environment variables, probes or ConfigMaps mention that port.",
        "With a real image, the finding is also an error if the server listens on another port or only on the "
        "loopback address, speaks plain HTTP, or does not serve the webhook's path.",
    ],
}
