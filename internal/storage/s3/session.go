package s3

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// idleConnections are kept for each host. A connection's buffers come out of the runtime reserve.
const idleConnections = 16

// A session is one reading of the settings, with its connections. The FS's lock guards its maps.
type session struct {
	*settings
	transport *http.Transport
	// refreshing is a lock that can be waited for until a cancel, unlike that of the credentials.
	refreshing chan struct{}
	// regions has the buckets that turned out to be in another region. clients is by region.
	regions map[string]string
	clients map[string]*minio.Core
}

func newSession(config Config) (*session, error) {
	found, err := readSettings()
	if err != nil {
		return nil, err
	}
	dial := config.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: config.Stall}).DialContext
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableCompression: true,
		MaxIdleConns: 2 * idleConnections, MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: config.Stall / 2,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatientConn{Conn: conn, stall: config.Stall}, nil
		},
	}
	if found.caBundle != "" {
		text, err := os.ReadFile(found.caBundle)
		if err != nil {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %s holds no PEM certificate", found.caBundle)
		}
	}
	return &session{
		settings: found, transport: transport, refreshing: make(chan struct{}, 1),
		regions: map[string]string{}, clients: map[string]*minio.Core{},
	}, nil
}

type credentialsError struct{ error }

func (e credentialsError) Unwrap() error { return e.error }

// refresh fetches the credentials, if they come from another host and have run out.
func (s *session) refresh(ctx context.Context) error {
	select {
	case s.refreshing <- struct{}{}:
		defer func() { <-s.refreshing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if _, err := s.credentials.GetWithContext(&credentials.CredContext{Client: &http.Client{Transport: s.transport}, Context: ctx}); err != nil {
		return credentialsError{err}
	}
	return nil
}

// client returns the client for a bucket's region. It sends each request once: retrying is left to call.
func (f *FS) client(bucket string) (s *session, client *minio.Core, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.session == nil {
		if f.session, err = newSession(f.config); err != nil {
			return nil, nil, err
		}
	}
	s = f.session
	region := cmp.Or(s.regions[bucket], s.region)
	if client = s.clients[region]; client != nil {
		return s, client, nil
	}
	options := &minio.Options{
		Creds: s.credentials, Secure: s.endpoint.Scheme == "https", Transport: checkedListings{s.transport}, Region: region, MaxRetries: 1,
	}
	if s.endpoint.String() != defaultEndpoint {
		options.BucketLookup = minio.BucketLookupPath
	}
	if client, err = minio.NewCore(s.endpoint.Host, options); err != nil {
		return nil, nil, err
	}
	client.SetS3EnableDualstack(false)
	s.clients[region] = client
	return s, client, nil
}

// relocate notes the region that a refusal named, and reports whether the client that got it was another's.
func (f *FS) relocate(s *session, client *minio.Core, bucket, region string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if region == "" || s.clients[region] == client {
		return false
	}
	s.regions[bucket] = region
	return true
}

// forget has the settings read again, so that a server that runs for long picks up renewed keys.
func (f *FS) forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.session != nil {
		f.session.transport.CloseIdleConnections()
		f.session = nil
	}
}

// An impatientConn fails once nothing has moved, either way, for a while.
type impatientConn struct {
	net.Conn
	stall time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall)) // on a closed connection the read fails too
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall))
	return c.Conn.Write(p)
}
