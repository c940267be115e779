// The reference for Trimtab's readiness computation. It reads one JSON object per line of FILE, and
// prints the status that kstatus computes for each, or "Error".
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

func computeStatus(object map[string]any) (name string) {
	// kstatus panics on a container status of the wrong type.
	defer func() {
		if recover() != nil {
			name = "Error"
		}
	}()
	result, err := status.Compute(&unstructured.Unstructured{Object: object})
	if err != nil {
		return "Error"
	}
	return result.Status.String()
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: kstatus FILE")
	}
	text, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for line := range bytes.Lines(text) {
		// This decoder keeps integers as int64, as a Kubernetes client does.
		var object map[string]any
		if err := json.Unmarshal(line, &object); err != nil {
			log.Fatal(err)
		}
		fmt.Println(computeStatus(object))
	}
}
