package s3

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

const (
	defaultEndpoint = "https://s3.amazonaws.com"
	defaultRegion   = "us-east-1"
)

// settings are what the AWS variables and files say. No error of this file quotes a value that may be secret.
type settings struct {
	endpoint         *url.URL
	region, caBundle string
	// credentials is nil for anonymous access. origin says where they are from.
	credentials *credentials.Credentials
	origin      string
	// secrets are to be taken out of whatever a server says.
	secrets []string
}

func readSettings() (*settings, error) {
	p, err := readProfile()
	if err != nil {
		return nil, err
	}
	s := &settings{
		region:   cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), p.values["region"], defaultRegion),
		caBundle: cmp.Or(os.Getenv("AWS_CA_BUNDLE"), p.values["ca_bundle"]),
	}
	endpoint := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), p.values["endpoint_url"], defaultEndpoint)
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery != "" {
		return nil, errors.New("AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or the profile's endpoint_url must be http://HOST[:PORT] or https://HOST[:PORT]")
	}
	s.endpoint = u
	return s, s.findCredentials(p)
}

// findCredentials asks no host unless a variable says to, and never the instance metadata service.
func (s *settings) findCredentials(p profile) error {
	// Given none of its three sources, this provider would turn to that service.
	role := &credentials.IAM{Region: s.region}
	role.EKSIdentity.TokenFile = os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")
	role.Container.CredentialsRelativeURI = os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
	role.Container.CredentialsFullURI = os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")

	switch id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"); {
	case id+secret != "":
		return s.useKeys("the environment", id, secret, os.Getenv("AWS_SESSION_TOKEN"))
	case role.EKSIdentity.TokenFile != "":
		role.Endpoint = cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL"))
		s.credentials, s.origin = credentials.New(role), "AWS_WEB_IDENTITY_TOKEN_FILE"
	case p.indirect() != "":
		return fmt.Errorf("the AWS profile %q uses %s, which is not supported; set the variables that "+
			"`aws configure export-credentials --format env` prints", p.name, p.indirect())
	case p.hasKeys():
		return s.useKeys(fmt.Sprintf("the AWS profile %q", p.name),
			p.values["aws_access_key_id"], p.values["aws_secret_access_key"], p.values["aws_session_token"])
	case role.Container.CredentialsRelativeURI+role.Container.CredentialsFullURI != "":
		s.credentials, s.origin = credentials.New(role), "the container"
	}
	return nil
}

func (s *settings) useKeys(origin, id, secret, token string) error {
	if id == "" || secret == "" {
		return fmt.Errorf("%s has only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", origin)
	}
	s.credentials, s.origin, s.secrets = credentials.NewStaticV4(id, secret, token), origin, []string{secret, token}
	return nil
}

// A profile is one section of the shared config file, overlaid with that of the credentials file.
type profile struct {
	name   string
	values map[string]string
}

func readProfile() (profile, error) {
	asked := cmp.Or(os.Getenv("AWS_PROFILE"), os.Getenv("AWS_DEFAULT_PROFILE"))
	p := profile{name: cmp.Or(asked, "default"), values: map[string]string{}}
	config, err := readShared(configFile())
	if err != nil {
		return p, err
	}
	keys, err := readShared(credentialsFile())
	if err != nil {
		return p, err
	}
	found := p.name == "default"
	overlay := func(file *ini.File, name string) {
		if section, err := file.GetSection(name); err == nil {
			found = true
			for _, key := range section.Keys() {
				p.values[key.Name()] = key.Value()
			}
		}
	}
	if found {
		overlay(config, "default")
	}
	overlay(config, "profile "+p.name)
	if overlay(keys, p.name); !found {
		return p, fmt.Errorf("the AWS profile %q is in neither the config file nor the credentials file", p.name)
	}
	for _, line := range config.Section("services " + p.values["services"]).Key("s3").NestedValues() {
		if name, value, _ := strings.Cut(line, "="); strings.TrimSpace(name) == "endpoint_url" {
			p.values["endpoint_url"] = strings.TrimSpace(value)
		}
	}
	return p, nil
}

// SettingsFiles returns the paths of the files that may say where S3 is, and hold its credentials. Some may be empty.
func SettingsFiles() []string {
	return []string{configFile(), credentialsFile(), os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"), os.Getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"), os.Getenv("AWS_CA_BUNDLE")}
}

func configFile() string      { return sharedFile("AWS_CONFIG_FILE", "config") }
func credentialsFile() string { return sharedFile("AWS_SHARED_CREDENTIALS_FILE", "credentials") }

// sharedFile returns the path that a variable gives, or else one in ~/.aws.
func sharedFile(variable, name string) string {
	path := os.Getenv(variable)
	if home, err := os.UserHomeDir(); path == "" && err == nil {
		path = filepath.Join(home, ".aws", name)
	}
	return path
}

// readShared takes an absent file for an empty one.
func readShared(path string) (*ini.File, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, err := ini.LoadSources(ini.LoadOptions{AllowNestedValues: true, SpaceBeforeInlineComment: true, InsensitiveKeys: true}, text)
	if err != nil {
		return nil, fmt.Errorf("%s has a line that is neither [a section] nor name = value", path)
	}
	return file, nil
}

func (p profile) hasKeys() bool {
	return p.values["aws_access_key_id"]+p.values["aws_secret_access_key"] != ""
}

// indirect returns the setting, if any, by which the profile's credentials come from another host or program.
func (p profile) indirect() string {
	for _, name := range []string{"role_arn", "sso_session", "sso_start_url", "credential_process"} {
		if p.values[name] != "" && (name == "role_arn" || !p.hasKeys()) {
			return name
		}
	}
	return ""
}
