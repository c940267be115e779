// The benchmark's controller-runtime implementation, with its fastest settings.
// test/bench/implementation.h specifies the modes, except "metrics", which the tests use as the
// reference for Trimtab's metrics.
package main

import (
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	exitOnError(err)
	return value
}

func printMeasurement(name string, value float64) {
	fmt.Println(name, value)
}

// loadRESTConfig disables gzip, which only costs CPU on loopback. By default, built-in kinds use
// protobuf and there is no client-side rate limit.
func loadRESTConfig() *rest.Config {
	config := ctrl.GetConfigOrDie()
	config.DisableCompression = true
	return config
}

// newManager creates a manager. An address of "0" disables its listener.
func newManager(probeAddress, metricsAddress string) ctrl.Manager {
	scheme := runtime.NewScheme()
	exitOnError(builtin.AddToScheme(scheme))
	addWebAppToScheme(scheme)
	return must(ctrl.NewManager(loadRESTConfig(), ctrl.Options{
		Scheme:                 scheme,
		Cache:                  cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		HealthProbeBindAddress: probeAddress,
		Metrics:                server.Options{BindAddress: metricsAddress},
	}))
}

func main() {
	ctrl.SetLogger(logr.Discard())
	parseArgument := func(index int) int { return must(strconv.Atoi(os.Args[index])) }
	switch os.Args[1] {
	case "sync":
		syncAll(os.Args[2], parseArgument(3), parseArgument(4))
	case "operate":
		runOperator(os.Args[2], os.Args[3])
	case "metrics":
		serveMetrics(os.Args[2], os.Args[3], os.Args[4], os.Args[5])
	case "requests":
		timeRequests(parseArgument(2))
	case "reads":
		timeReads(parseArgument(2))
	case "queue":
		timeQueue(parseArgument(2))
	default:
		log.Fatal("unknown mode: ", os.Args[1])
	}
}
