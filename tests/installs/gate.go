// A webhook server for the tests, with the faults that real ones have. It is in Go because some are those of net/http.
package main

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

type object = map[string]any

const account = "/var/run/secrets/kubernetes.io/serviceaccount/"

var (
	listen     = flag.String("listen", ":9443", "its address")
	convert    = flag.String("convert", "whole", "whole, none (404), or a field of spec that conversions drop")
	stop       = flag.String("stop", "drain", "drain, at-once, drop or close-idle")
	needsOwner = flag.Bool("needs-owner", false, "deny an object that has no spec.owner")
	needsMap   = flag.String("needs-map", "", "exit unless a list of its namespace has this ConfigMap")
	needsList  = flag.String("needs-list", "", "exit unless this path of the API can be read")
	needsFile  = flag.String("needs-file", "", "serve nothing, and exit unless this file is there")
	injects    = flag.Duration("injects-after", -1, "make a certificate, and fill the caBundle this long after the start")
	lease      = flag.Duration("lease", 0, "first wait so long if an earlier pod has left its Lease")

	name       = flag.String("name", "gate.acme.svc", "of the certificate that it makes")
	registers  = flag.Bool("registers", false, "write its own configurations")
	certs      = flag.String("certs", "/tls", "where a mounted certificate is")
	only       = flag.String("path", "/", "the one path of its admission webhook")
	latency    = flag.Duration("latency", 0, "how long each admission takes")
	opensAfter = flag.Duration("opens-after", 0, "when it begins to listen")
	readyEarly = flag.Bool("ready-early", false, "answer on port 8081 even before that")

	draining atomic.Bool
	lastCall atomic.Int64
)

func main() {
	flag.Parse()
	told := make(chan os.Signal, 1)
	signal.Notify(told, syscall.SIGTERM)
	if *needsFile != "" {
		must(os.Stat(*needsFile))
		<-told
		return
	}
	checkNeeds()
	routes := http.NewServeMux()
	routes.HandleFunc(*only, answering(admit))
	if *convert == "none" {
		routes.HandleFunc("/convert", http.NotFound)
	} else {
		routes.HandleFunc("/convert", answering(converted))
	}
	server := &http.Server{Handler: routes, TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate()}}}
	server.ErrorLog = log.New(io.Discard, "", 0)
	var listening atomic.Bool
	go http.ListenAndServe(":8081", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/readyz" && !*readyEarly && !listening.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	time.Sleep(*opensAfter)
	go server.ServeTLS(must(net.Listen("tcp", *listen)), "", "")
	listening.Store(true)
	<-told
	shutDown(server)
}

func shutDown(server *http.Server) {
	switch *stop {
	case "drop":
		time.Sleep(10 * time.Second)
	case "close-idle":
		server.SetKeepAlivesEnabled(false)
		time.Sleep(6 * time.Second)
		server.Shutdown(context.Background())
	case "drain":
		draining.Store(true)
		for lastCall.Store(time.Now().UnixNano()); time.Since(time.Unix(0, lastCall.Load())) < 4*time.Second; {
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func answering(decide func(request object) object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		lastCall.Store(time.Now().UnixNano())
		var review object
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		request := review["request"].(object)
		response := decide(request)
		response["uid"] = request["uid"]
		if draining.Load() {
			w.Header().Set("Connection", "close")
		}
		w.Header().Set("Content-Type", "application/json")
		json.NewEncoder(w).Encode(object{"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response})
	}
}

func admit(request object) object {
	time.Sleep(*latency)
	sent, _ := request["object"].(object)
	if spec, _ := sent["spec"].(object); *needsOwner && spec["owner"] == nil {
		return object{"allowed": false, "status": object{"message": "it has no owner"}}
	}
	return object{"allowed": true}
}

func converted(request object) object {
	for _, each := range request["objects"].([]any) {
		each.(object)["apiVersion"] = request["desiredAPIVersion"]
		spec, _ := each.(object)["spec"].(object)
		delete(spec, *convert)
	}
	return object{"result": object{"status": "Success"}, "convertedObjects": request["objects"]}
}

func checkNeeds() {
	if *needsMap != "" {
		_, maps := call("GET", "/api/v1/namespaces/acme/configmaps", "")
		if !bytes.Contains(maps, []byte(`"name":"`+*needsMap+`"`)) {
			log.Fatalf("configmap %q not found", *needsMap)
		}
	}
	if *needsList != "" {
		if code, _ := call("GET", *needsList, ""); code != http.StatusOK {
			log.Fatal("the caches did not sync")
		}
	}
}

func certificate() tls.Certificate {
	if *injects < 0 {
		return must(tls.LoadX509KeyPair(*certs+"/tls.crt", *certs+"/tls.key"))
	}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	own := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{*name}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, own, own, key.Public(), key))
	go inject(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func inject(ca []byte) {
	time.Sleep(*injects)
	leases := "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
	if code, _ := call("POST", leases, `{"metadata": {"name": "gate"}}`); code == http.StatusConflict {
		log.Print("waiting for the lease")
		time.Sleep(*lease)
	}
	bundle := string(must(json.Marshal(ca)))
	for ; ; time.Sleep(time.Second) {
		if *registers {
			register("validating", `"acme.example"`, "widgets", bundle)
			register("mutating", `""`, "secrets", bundle)
			return
		}
		fill("validating", bundle)
		fill("mutating", bundle)
	}
}

// By a patch, or else by an update, as its permissions allow.
func fill(kind, bundle string) {
	path := configurations(kind) + "/gate"
	code, _ := call("PATCH", path, `[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": `+bundle+`}]`)
	if _, live := call("GET", path, ""); code == http.StatusForbidden {
		old, filled := regexp.MustCompile(`,"caBundle":"[^"]*"`), `"clientConfig":{"caBundle":`+bundle+`,`
		call("PUT", path, strings.ReplaceAll(old.ReplaceAllString(string(live), ""), `"clientConfig":{`, filled))
	}
}

func register(kind, group, resource, bundle string) {
	webhooks := fmt.Sprintf(`[{"name": "%s.acme.example", "admissionReviewVersions": ["v1"], "sideEffects": "None",
		"clientConfig": {"caBundle": %s, "service": {"name": "gate", "namespace": "acme"}},
		"rules": [{"apiGroups": [%s], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["%s"]}]}]`,
		resource, bundle, group, resource)
	call("POST", configurations(kind), `{"metadata": {"name": "gate"}}`)
	call("PATCH", configurations(kind)+"/gate", `[{"op": "add", "path": "/webhooks", "value": `+webhooks+`}]`)
}

func configurations(kind string) string {
	return "/apis/admissionregistration.k8s.io/v1/" + kind + "webhookconfigurations"
}

func call(method, path, body string) (int, []byte) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(account + "ca.crt")))
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	request := must(http.NewRequest(method, "https://"+os.Getenv("KUBERNETES_SERVICE_HOST")+path, bytes.NewBufferString(body)))
	request.Header.Set("Authorization", "Bearer "+string(must(os.ReadFile(account+"token"))))
	request.Header.Set("Content-Type", "application/json")
	if method == "PATCH" {
		request.Header.Set("Content-Type", "application/json-patch+json")
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	return response.StatusCode, must(io.ReadAll(response.Body))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
