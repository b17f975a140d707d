package node

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
)

const maxAnswerBytes = 1 << 10

// Probe asks the node at target, a URL or the value of its --http, for a path such as /healthz, and returns nil if
// all is well. With certFile it speaks HTTPS, and accepts only that very certificate, whatever the names in it.
func Probe(ctx context.Context, target, path, certFile string) error {
	client := &http.Transport{DisableKeepAlives: true} // with no proxy and no redirects
	scheme := "http://"
	if certFile != "" {
		pinned, err := pin(certFile)
		if err != nil {
			return err
		}
		client.TLSClientConfig, scheme = pinned, "https://"
	}
	if !strings.Contains(target, "://") {
		target = scheme + reachable(target)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(target, "/")+path, nil)
	if err != nil {
		return err
	}
	response, err := client.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s does not answer: %w", request.URL.Host, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)) // the status says enough without it
	return fmt.Errorf("%s answers %s: %s", request.URL.Host, response.Status, bytes.TrimSpace(answer))
}

// reachable turns an address that stands for every interface into loopback.
func reachable(address string) string {
	host, port, err := net.SplitHostPort(address)
	switch ip, _ := netip.ParseAddr(host); {
	case err == nil && (host == "" || ip == netip.IPv4Unspecified()):
		return net.JoinHostPort("127.0.0.1", port)
	case ip.IsUnspecified():
		return net.JoinHostPort("::1", port)
	}
	return address
}

func pin(certFile string) (*tls.Config, error) {
	text, err := os.ReadFile(certFile)
	if err != nil {
		return nil, err
	}
	leaf, rest := pem.Decode(text)
	for leaf != nil && leaf.Type != "CERTIFICATE" {
		leaf, rest = pem.Decode(rest)
	}
	if leaf == nil {
		return nil, fmt.Errorf("%s holds no PEM certificate", certFile)
	}
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if !bytes.Equal(state.PeerCertificates[0].Raw, leaf.Bytes) {
			return errors.New("its certificate is not the one in " + certFile)
		}
		return nil
	}}, nil
}
