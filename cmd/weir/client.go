package main

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/alecthomas/kong"

	"github.com/weirdb/weir/internal/cli"
)

// clientFlags send a script to a server.
type clientFlags struct {
	Server string `env:"WEIR_SERVER" placeholder:"URL" help:"Run on this coordinator, such as http://127.0.0.1:8080. Paths in the SQL are then the server's."`
	Token  string `env:"WEIR_TOKEN" placeholder:"TOKEN" help:"The server's token. The variable keeps it out of the process list."`
	CA     string `name:"tls-ca" env:"WEIR_TLS_CA" placeholder:"FILE" help:"PEM file of the authorities to trust for an https server. Default: the system's."`
}

// server's errors quote neither the URL nor the token, which may be secret.
func (f *clientFlags) server() (server cli.Server, err error) {
	address := f.Server
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return server, errors.New("--server: give http://HOST:PORT or https://HOST:PORT, and any token with --token")
	}
	server = cli.Server{URL: u, Token: strings.TrimSpace(f.Token)}
	if strings.ContainsFunc(server.Token, unicode.IsControl) {
		return server, errors.New("--token: it has a control character")
	}
	if f.CA == "" {
		return server, nil
	}
	authorities, err := os.ReadFile(f.CA)
	if err != nil {
		return server, fmt.Errorf("--tls-ca: %w", err)
	}
	if server.Roots = x509.NewCertPool(); !server.Roots.AppendCertsFromPEM(authorities) {
		return server, fmt.Errorf("--tls-ca: %s holds no PEM certificate", f.CA)
	}
	return server, nil
}

// warnOfEngineFlags names those that were typed. Their variables may be meant for a server in the same container.
func warnOfEngineFlags(command *kong.Context) {
	for _, step := range command.Path {
		if step.Flag != nil && slices.Contains([]string{"memory", "threads", "spill-dir", "spill-limit", "warehouse", "catalog"}, step.Flag.Name) {
			fmt.Fprintf(os.Stderr, "warning: --%s has no effect with --server, which has its own\n", step.Flag.Name)
		}
	}
}
