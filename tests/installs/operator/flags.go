package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
)

// The name of the operator's Deployment, its Lease and its webhook configurations.
const operatorName = "gate"

// These flags describe the install.
var (
	listen        = flag.String("listen", ":9443", "the webhook server's address")
	validatorPath = flag.String("path", "/", "the validator's path; the defaulter is at /default")
	certsFolder   = flag.String("certs", "/tls", "where the certificate is mounted")
	serviceName   = flag.String("service", "gate", "the Service that it makes its certificate for, and registers")
	secretName    = flag.String("secret", "", "keep a certificate in this Secret, which is mounted, and fill the caBundles")
	injectsAfter  = flag.Duration("injects-after", -1, "fill the caBundles this late; without -secret, the certificate is in memory")
	injectsInto   = flag.String("injects-into", "validating,mutating", "whose caBundles it fills: validating, mutating, conversion")
	leaderElect   = flag.Bool("leader-elect", false, "let only a leader register webhooks and fill the caBundles")
	registers     = flag.Bool("registers", false, "write its own webhook configurations")
)

// These flags plant faults.
var (
	reload  = choice("reload", "what it does about a new mounted certificate", "watch", "never", "exit")
	stop    = choice("stop", "what it does at SIGTERM", "drain", "close-listener", "at-once", "drop", "close-idle")
	injects = choice("injects", "how /inject adds a volume to a pod", "once", "dropping-new-fields", "each-time")

	convert           = flag.String("convert", "whole", "whole, none (404), or a field of spec that conversions drop")
	latency           = flag.Duration("latency", 0, "how long each admission takes")
	needsOwner        = flag.Bool("needs-owner", false, "deny an object that has no spec.owner")
	deniesUpdates     = flag.Bool("denies-updates", false, "deny every update")
	opensAfter        = flag.Duration("opens-after", 0, "when it begins to listen")
	readyEarly        = flag.Bool("ready-early", false, "pass /readyz on port 8081 before it listens")
	crashesOnce       = flag.Bool("crashes-once", false, "exit at the first start in each pod")
	needsMap          = flag.String("needs-map", "", "exit unless a list of its namespace has this ConfigMap")
	needsList         = flag.String("needs-list", "", "exit unless this path of the API can be read")
	needsFile         = flag.String("needs-file", "", "serve nothing, and exit unless this file is there")
	lease             = flag.Duration("lease", 0, "elect a leader by a Lease of this length in kube-system, and never release it")
	replacesCA        = flag.Bool("replaces-ca", false, "drop the old CA from the caBundles as soon as there is a new one")
	injectsOnce       = flag.Bool("injects-once", false, "fill the caBundles only as it starts")
	mutatesSecrets    = flag.Bool("mutates-secrets", false, "with -registers: send every new Secret to the defaulter")
	registersEmpty    = flag.Bool("registers-empty", false, "also write a configuration that has no webhooks")
	unregistersAtZero = flag.Bool("unregisters-at-zero", false, "delete its configurations when it is scaled to zero")
)

// choice declares a flag that takes one of `values`. The first is the default.
func choice(name, usage string, values ...string) *string {
	chosen := values[0]
	flag.Func(name, usage+": "+strings.Join(values, ", "), func(value string) error {
		if !slices.Contains(values, value) {
			return fmt.Errorf("not one of %v", values)
		}
		chosen = value
		return nil
	})
	return &chosen
}

func ownNamespace() string {
	return string(must(os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")))
}
