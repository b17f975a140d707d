package s3

import (
	"slices"
	"strings"

	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/weirdb/weir/internal/sqlerr"
)

// Everywhere starts every path. As an allowed prefix it covers all buckets.
const Everywhere = "s3://"

// An object is a key, or a prefix of keys, in a bucket.
type object struct{ bucket, key string }

func (o object) String() string { return Everywhere + o.bucket + "/" + o.key }

func (o object) asFolder() object {
	if !o.isFolder() {
		o.key += "/"
	}
	return o
}

func (o object) isFolder() bool { return o.key == "" || strings.HasSuffix(o.key, "/") }

// requireFile refuses a path that can only be a folder.
func (o object) requireFile(verb string) error {
	if o.isFolder() {
		return sqlerr.New(sqlerr.BadParameter, "cannot %s %s: the path has no file name", verb, o).
			WithHint("name an object; to read many, use a pattern such as %s*.parquet", o)
	}
	return nil
}

// parse quotes no URL that could hold a password or a token.
func parse(url string) (object, error) {
	rest, isS3 := strings.CutPrefix(url, Everywhere)
	if !isS3 {
		scheme, _, _ := strings.Cut(url, "://")
		return object{}, sqlerr.New(sqlerr.Unsupported, "%s:// paths are not supported", scheme).
			WithHint("use a local path, or s3://bucket/key; AWS_ENDPOINT_URL names any service that speaks S3")
	}
	bucket, key, _ := strings.Cut(rest, "/")
	if strings.ContainsAny(bucket, ":@") {
		return object{}, sqlerr.New(sqlerr.BadParameter, "an s3:// path starts with a bucket, not with credentials or an address").
			WithHint("set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL")
	}
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return object{}, sqlerr.New(sqlerr.BadParameter, "%s: %q is not the name of a bucket: %w", url, bucket, err)
	}
	if err := s3utils.CheckValidObjectNamePrefix(key); err != nil {
		return object{}, sqlerr.New(sqlerr.BadParameter, "%s: %w", url, err)
	}
	// To S3 these are plain names, but other servers, and proxies, resolve them.
	for name := range strings.FieldsFuncSeq(key, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name == "." || name == ".." {
			return object{}, sqlerr.New(sqlerr.BadParameter, "%s: an s3:// path cannot hold %q", url, name)
		}
	}
	return object{bucket: bucket, key: key}, nil
}

// CheckPrefix refuses what cannot be one of Config.Allowed.
func CheckPrefix(prefix string) (err error) {
	if prefix != Everywhere {
		_, err = parse(prefix)
	}
	return err
}

// locate parses a URL, and refuses it unless an allowed prefix covers it, in whole names.
func (f *FS) locate(url string) (object, error) {
	at, err := parse(url)
	if err != nil {
		return object{}, err
	}
	covers := func(prefix string) bool { return strings.HasPrefix(url+"/", strings.TrimSuffix(prefix, "/")+"/") }
	if !slices.ContainsFunc(f.config.Allowed, covers) {
		return object{}, sqlerr.New(sqlerr.Forbidden, "cannot reach %s: it is outside the warehouse and the prefixes of --allow-path", url).
			WithHint("start the coordinator and every worker with --allow-path s3://BUCKET/PREFIX")
	}
	return at, nil
}
