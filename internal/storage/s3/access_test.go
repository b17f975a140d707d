package s3_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage/s3"
	"github.com/weirdb/weir/internal/storage/s3/s3test"
)

func TestOnlyAllowedPrefixesAreReached(t *testing.T) {
	r := newRig(t, s3.Config{Allowed: []string{root + "in", root + "also/"}})
	for _, key := range []string{"in/f", "also/f"} {
		must(t, write(t.Context(), r, root+key, nil))
	}
	if files, err := r.Glob(t.Context(), root+"in/*"); len(files) != 1 {
		t.Errorf("got %v, %v", files, err)
	}
	r.Requests()
	for path, code := range map[string]sqlerr.Code{
		root + "inner/f": sqlerr.Forbidden, root + "in*": sqlerr.Forbidden, root + "**": sqlerr.Forbidden,
		s3test.URL: sqlerr.Forbidden, s3test.URL + "2/in/f": sqlerr.Forbidden,
		root + "in/../f": sqlerr.BadParameter, root + `in/..\f`: sqlerr.BadParameter, "s3://*/in/f": sqlerr.BadParameter,
		"s3://id:" + s3test.SecretKey + "@bucket/in/f": sqlerr.BadParameter,
		"gs://bucket/in/f": sqlerr.Unsupported, r.Endpoint + "/f?token=" + s3test.SecretKey: sqlerr.Unsupported,
	} {
		_, globErr := r.Glob(t.Context(), path)
		_, folderErr := r.CreateFolder(t.Context(), path, true)
		errs := []error{globErr, folderErr, write(t.Context(), r, path, nil), r.Remove(t.Context(), path), r.MakeFolder(t.Context(), path)}
		for _, err := range r.List(t.Context(), path) {
			errs = append(errs, err)
		}
		for _, err := range errs {
			wantError(t, err, code)
		}
	}
	for _, prefix := range []string{"in", "in/", "also"} {
		_, err := r.CreateFolder(t.Context(), root+prefix, true)
		wantError(t, err, sqlerr.Forbidden, "cannot replace")
	}
	if sent := r.Requests(); len(sent) > 0 {
		t.Errorf("refused paths sent %v", sent)
	}
	_, err := newRig(t, s3.Config{Allowed: []string{}}).Stat(t.Context(), root+"f")
	wantError(t, err, sqlerr.Forbidden, "--allow-path")
}

// signature returns the Authorization header of a request, or the request's error.
func (r rig) signature() (string, error) {
	r.Put("f", nil)
	seen := make(chan string, 1)
	r.Next(s3test.Head, func(w http.ResponseWriter, req *http.Request, healthy http.Handler) {
		seen <- req.Header.Get("Authorization")
		healthy.ServeHTTP(w, req)
	})
	if _, err := r.Stat(r.t.Context(), root+"f"); err != nil {
		return "", err
	}
	return <-seen, nil
}

func unsetKeys(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
}

// The rig's dialer is what checks this.
func TestWithoutCredentialsOnlyTheEndpointIsDialled(t *testing.T) {
	r := newRig(t, s3.Config{})
	unsetKeys(t)
	if signature, err := r.signature(); signature != "" || err != nil {
		t.Errorf("got %q, %v", signature, err)
	}
	r.Next(s3test.Put, denied)
	wantError(t, write(t.Context(), r, root+"f", nil), sqlerr.Forbidden, "no credentials", "AWS_ACCESS_KEY_ID")
}

func setFile(t *testing.T, variable, content string) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	t.Setenv(variable, path)
}

func TestSettingsComeFromVariablesAndFiles(t *testing.T) {
	const keys = "[default]\naws_access_key_id = first\naws_secret_access_key = s\n[work]\naws_access_key_id = second\naws_secret_access_key = s\n"
	const config = "[default]\nregion = eu-west-1\nendpoint_url = %[1]s\n[profile work]\nregion = ap-south-1\nservices = own\n" +
		"[services own]\ns3 =\n  endpoint_url = %[1]s\n[profile role]\nendpoint_url = %[1]s\nrole_arn = x\n"
	for variables, want := range map[string][]string{
		"AWS_ENDPOINT_URL=":                  {"=first/", "/eu-west-1/"},
		"AWS_ENDPOINT_URL= AWS_PROFILE=work": {"=second/", "/ap-south-1/"},
		"AWS_ACCESS_KEY_ID=third AWS_SECRET_ACCESS_KEY=s AWS_REGION=sa-east-1": {"=third/", "/sa-east-1/"},
		"AWS_ACCESS_KEY_ID=half": {"only one of"},
		"AWS_PROFILE=role":       {"role_arn", "not supported"},
		"AWS_PROFILE=absent":     {`"absent" is in neither`},
		"AWS_ENDPOINT_URL_S3=x":  {"must be http://"},
	} {
		t.Run(variables, func(t *testing.T) {
			r := newRig(t, s3.Config{})
			unsetKeys(t)
			setFile(t, "AWS_SHARED_CREDENTIALS_FILE", keys)
			setFile(t, "AWS_CONFIG_FILE", fmt.Sprintf(config, r.Endpoint))
			for variable := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			got := fmt.Sprintln(r.signature())
			for _, part := range want {
				if !strings.Contains(got, part) {
					t.Errorf("%q lacks %q", got, part)
				}
			}
		})
	}
}

func TestABrokenCredentialsFileIsNotQuoted(t *testing.T) {
	r := newRig(t, s3.Config{})
	setFile(t, "AWS_SHARED_CREDENTIALS_FILE", "[default]\naws_secret_access_key "+s3test.SecretKey)
	_, err := r.signature()
	wantError(t, err, sqlerr.BadParameter, "has a line")
}

func TestRenewedKeysAndAnotherRegionAreTakenUp(t *testing.T) {
	r := newRig(t, s3.Config{})
	file := r.stored("f", []byte("x"))
	t.Setenv("AWS_ACCESS_KEY_ID", "renewed")
	r.Next(s3test.Get, s3test.Fail(http.StatusBadRequest, "ExpiredToken"), func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		w.WriteHeader(http.StatusMovedPermanently)
	})
	_, err := r.read(t.Context(), file, 1)
	must(t, err)
	if got, err := r.signature(); !strings.Contains(got, "=renewed/") || !strings.Contains(got, "/eu-north-1/") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRenewedKeysAreTakenUpAfterAHeadThatGivesNoReason(t *testing.T) {
	r := newRig(t, s3.Config{})
	r.stored("f", []byte("x"))
	t.Setenv("AWS_ACCESS_KEY_ID", "renewed")
	r.Inject(func(request *http.Request) s3test.Fault {
		if strings.Contains(request.Header.Get("Authorization"), "=renewed/") {
			return nil
		}
		return s3test.Fail(http.StatusBadRequest, "ExpiredToken")
	})
	_, err := r.Stat(t.Context(), root+"f")
	must(t, err)
}

func TestContainerCredentialsAreFetchedWhereTheirVariableSays(t *testing.T) {
	var ready atomic.Bool
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = fmt.Fprint(w, `{"AccessKeyId": "task", "SecretAccessKey": "s", "Token": "t", "Expiration": "2200-01-01T00:00:00Z"}`)
	}))
	defer agent.Close()
	r := newRig(t, s3.Config{}, agent.URL)
	unsetKeys(t)
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.URL)
	_, err := r.signature()
	wantError(t, err, sqlerr.IO, "cannot get credentials from the container: 404")
	ready.Store(true)
	if got, err := r.signature(); !strings.Contains(got, "=task/") {
		t.Errorf("got %q, %v", got, err)
	}
}
