package node

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/weirdb/weir/internal/embedded"
	"github.com/weirdb/weir/internal/membership"
	"github.com/weirdb/weir/worker"
)

// Config describes a node. Its errors name the command's flags.
type Config struct {
	membership.Role
	// Engine takes the machine's defaults where it has a zero. Its file system, network and log are the node's to set.
	Engine worker.Config
	// The node reads and writes only under the warehouse and AllowPaths.
	Warehouse  embedded.Warehouse
	AllowPaths []string

	// HTTP, Gossip and RPC are host:port. Port 0 takes a free one.
	HTTP, Gossip, RPC string
	// PG is where a coordinator serves PostgreSQL's protocol, or empty.
	PG string
	// Advertise is the host at which others reach HTTP, Gossip and RPC. The default is each one's own.
	Advertise string
	Join      []string

	// Off loopback, Gossip and RPC need Secret and HTTP and PG need Token, unless Insecure is set.
	Secret, Token          string
	Insecure               bool
	HTTPTLS, RPCTLS, PGTLS TLSFiles

	MaxRunning int
	// KeepResults is how long a finished query's rows can be fetched. Zero is the HTTP server's default.
	KeepResults time.Duration
	// StreamsDir keeps a coordinator's streams. The default is a folder in the warehouse, if that is local.
	StreamsDir string
	Log        *slog.Logger
}

// Check finds what is wrong with the addresses and the warehouse, without using any.
func (c *Config) Check() error {
	_, err := c.endpoints()
	if err == nil && c.Coordinates {
		err = c.Warehouse.Check()
	}
	return err
}

// TLSFiles names PEM files. Without Cert there is no TLS.
type TLSFiles struct {
	Cert, Key string
	// CA holds the roots that peers' certificates must lead to. The default is the system's.
	CA string
}

// load reads the files of the flags that start with prefix.
func (f TLSFiles) load(prefix string) (*tls.Config, error) {
	if f == (TLSFiles{}) {
		return nil, nil
	} else if f.Cert == "" || f.Key == "" {
		return nil, fmt.Errorf("TLS needs both %[1]s-cert and %[1]s-key", prefix)
	}
	pair, err := tls.LoadX509KeyPair(f.Cert, f.Key)
	if err != nil {
		return nil, fmt.Errorf("%[1]s-cert and %[1]s-key: %w", prefix, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	if f.CA != "" {
		roots, err := os.ReadFile(f.CA)
		if err != nil {
			return nil, fmt.Errorf("%s-ca: %w", prefix, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("%s-ca: %s holds no PEM certificate", prefix, f.CA)
		}
	}
	return config, nil
}
