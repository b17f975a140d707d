package s3

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	// maxAttempts bounds the tries at one request.
	maxAttempts = 6
	// maxQuoted bounds what an error repeats of a server's words.
	maxQuoted = 300
)

// call makes a request, again after a pause for as long as that may help. A *sqlerr.Error from it is final.
func (f *FS) call(ctx context.Context, verb string, at object, request func(*minio.Core) error) error {
	for attempt := 1; ctx.Err() == nil; attempt++ {
		s, client, err := f.client(at.bucket)
		if err != nil {
			return sqlerr.New(sqlerr.BadParameter, "cannot %s %s: %w", verb, at, err)
		}
		if err = s.refresh(ctx); err == nil {
			err = request(client)
		}
		if err == nil {
			f.answers.Add(1)
			return nil
		} else if ctx.Err() != nil {
			break
		} else if final, ok := errors.AsType[*sqlerr.Error](err); ok {
			return final
		}
		reply, _ := errors.AsType[minio.ErrorResponse](err)
		if attempt < maxAttempts && f.relocate(s, client, at.bucket, reply.Region) {
			continue
		}
		if isRefusal(reply) {
			f.forget()
		}
		if attempt == maxAttempts || !isPassing(err, reply) {
			return s.explain(fmt.Sprintf("cannot %s %s", verb, at), err, attempt)
		}
		pause := f.config.Backoff << (attempt - 1)
		select {
		case <-time.After(pause/2 + rand.N(pause/2+1)):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func isRefusal(reply minio.ErrorResponse) bool {
	return reply.StatusCode == http.StatusForbidden || reply.StatusCode == http.StatusUnauthorized ||
		reply.Code == "ExpiredToken" || reply.Code == "InvalidToken"
}

// isPassing reports whether the same request could do better later.
func isPassing(err error, reply minio.ErrorResponse) bool {
	switch reply.Code {
	case "":
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return !untrusted && !errors.Is(err, http.ErrSchemeMismatch)
	case "RequestTimeout", "InternalError", "SlowDown", "BadDigest", "IncompleteBody", "ExpiredToken", "OperationAborted":
		return true
	default:
		// An upload that fails while it is being completed has the status of success, which was sent first.
		status := reply.StatusCode
		return status == http.StatusOK || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
			status >= http.StatusInternalServerError && status != http.StatusNotImplemented
	}
}

// explain gives the cause of a failed request, and the way out.
func (s *session) explain(what string, err error, attempts int) error {
	reply, _ := errors.AsType[minio.ErrorResponse](err)
	cause := s.quote(causeOf(err, reply))
	switch {
	case errors.As(err, &credentialsError{}):
		return sqlerr.New(sqlerr.IO, "%s: cannot get credentials from %s: %s", what, s.origin, cause).
			WithHint("check the variables that name their source, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case reply.Code == minio.NoSuchBucket:
		return sqlerr.New(sqlerr.UndefinedFile, "%s: there is no such bucket at %s", what, s.endpoint.Host).
			WithHint("create the bucket, or check its name and AWS_ENDPOINT_URL")
	case reply.Code == minio.NoSuchKey:
		return sqlerr.New(sqlerr.UndefinedFile, "%s: there is no such object", what).
			WithHint("check the bucket and the key; to read a folder, use a pattern such as FOLDER/*.parquet")
	case isRefusal(reply) && s.credentials == nil:
		return sqlerr.New(sqlerr.Forbidden, "%s: no credentials were found, and anonymous access was refused (%s)", what, cause).
			WithHint("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, on every node")
	case isRefusal(reply):
		return sqlerr.New(sqlerr.Forbidden, "%s: %s", what, cause).
			WithHint("check that the credentials from %s are current, and that the bucket's policy allows this", s.origin)
	case attempts > 1:
		what += fmt.Sprintf(" in %d attempts", attempts)
	}
	return sqlerr.New(sqlerr.IO, "%s: %s", what, cause).
		WithHint("check that %s is the right endpoint (AWS_ENDPOINT_URL) and is up, and try again", s.endpoint)
}

func causeOf(err error, reply minio.ErrorResponse) string {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	} else if failed, ok := errors.AsType[credentialsError](err); ok {
		err = failed.error
	}
	switch {
	case reply.Code != "":
		return reply.Code + ": " + cmp.Or(reply.Message, http.StatusText(reply.StatusCode))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "the server stopped answering"
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return "the reply was cut short"
	default:
		return err.Error()
	}
}

// quote makes a server's words fit for a message: on one line, short, and without secrets.
func (s *session) quote(text string) string {
	for _, secret := range s.secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	text = strings.Join(strings.Fields(text), " ")
	return strings.ToValidUTF8(text[:min(len(text), maxQuoted)], "")
}

func hasCode(err error, code sqlerr.Code) bool {
	found, ok := errors.AsType[*sqlerr.Error](err)
	return ok && found.Code == code
}
