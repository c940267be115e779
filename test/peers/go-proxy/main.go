// Go's reverse proxy with the CloudEvents SDK, logging as `trimtab proxy` does.
//
// It uses the fastest settings: one client, keep-alive connections, pooled copy buffers, bodies
// captured as they stream into preallocated buffers, and no per-request timer.
package main

import (
	"bytes"
	"context"
	"flag"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/google/uuid"
)

const maxLoggedBytes = 1 << 20

type bufferPool struct{ pool sync.Pool }

func (b *bufferPool) Get() []byte {
	if buffer, ok := b.pool.Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, 64<<10)
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put(&buffer) }

// bodyCapture copies a body as it is read, and enqueues its event when the body ends.
type bodyCapture struct {
	io.ReadCloser
	event  cloudevents.Event
	data   *bytes.Buffer
	queue  chan<- cloudevents.Event
	queued bool
}

func (c *bodyCapture) Read(destination []byte) (int, error) {
	size, err := c.ReadCloser.Read(destination)
	c.data.Write(destination[:min(size, maxLoggedBytes-c.data.Len())])
	if err != nil && !c.queued {
		c.queued = true
		c.event.DataEncoded = c.data.Bytes()
		select {
		case c.queue <- c.event:
		default:
		}
	}
	return size, err
}

type eventLogger struct{ queue chan cloudevents.Event }

func (l eventLogger) captureBody(kind string, id string, body io.ReadCloser, size int64, header http.Header) *bodyCapture {
	event := cloudevents.NewEvent()
	event.SetID(id)
	event.SetType("org.kubeflow.serving.inference." + kind)
	event.SetSource("http://localhost/")
	event.SetTime(time.Now())
	event.SetDataContentType(header.Get("Content-Type"))
	for _, name := range []string{"inferenceservicename", "namespace", "component", "endpoint"} {
		event.SetExtension(name, "")
	}
	event.SetExtension("metadata", "{}")
	buffer := make([]byte, 0, min(max(size, 0), maxLoggedBytes))
	return &bodyCapture{ReadCloser: body, event: event, data: bytes.NewBuffer(buffer), queue: l.queue}
}

func newTransport() *http.Transport {
	return &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}
}

type idKey struct{}

func main() {
	port := flag.String("port", "9081", "port to listen on")
	host := flag.String("bind-address", "127.0.0.1", "address to listen on")
	componentPort := flag.String("component-port", "8080", "port of the backend")
	logURL := flag.String("log-url", "", "URL of the CloudEvents sink")
	flag.Parse()

	client, err := cloudevents.NewClientHTTP(cehttp.WithTarget(*logURL),
		cehttp.WithClient(http.Client{Transport: newTransport()}))
	if err != nil {
		log.Fatal(err)
	}
	events := eventLogger{make(chan cloudevents.Event, 10000)}
	for range 5 {
		go func() {
			for event := range events.queue {
				if result := client.Send(context.Background(), event); !cloudevents.IsACK(result) {
					log.Print(result)
				}
			}
		}()
	}

	backend := &url.URL{Scheme: "http", Host: "127.0.0.1:" + *componentPort}
	proxy := &httputil.ReverseProxy{
		Transport:  newTransport(),
		BufferPool: &bufferPool{},
		Rewrite: func(r *httputil.ProxyRequest) {
			id := uuid.NewString()
			r.SetURL(backend)
			r.SetXForwarded()
			r.Out = r.Out.WithContext(context.WithValue(r.Out.Context(), idKey{}, id))
			if r.Out.Body != nil {
				r.Out.Body = events.captureBody("request", id, r.Out.Body, r.In.ContentLength, r.In.Header)
			}
		},
		ModifyResponse: func(r *http.Response) error {
			id := r.Request.Context().Value(idKey{}).(string)
			body := events.captureBody("response", id, r.Body, r.ContentLength, r.Header)
			body.event.SetExtension("statuscode", strconv.Itoa(r.StatusCode))
			r.Body = body
			return nil
		},
	}
	// Without full duplex, the server may close the request body during the transport's last read.
	duplex := func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	}
	log.Fatal(http.ListenAndServe(*host+":"+*port, http.HandlerFunc(duplex)))
}
