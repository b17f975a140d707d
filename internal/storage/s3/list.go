package s3

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

func describe(at object, info minio.ObjectInfo) protocol.File {
	file := protocol.File{Path: at.String(), Size: info.Size, Version: info.ETag}
	if file.Version == "" {
		file.Version = storage.Untagged + rand.Text()
	}
	return file
}

func (f *FS) head(ctx context.Context, at object) (info minio.ObjectInfo, err error) {
	err = f.call(ctx, "read", at, func(client *minio.Core) (err error) {
		info, err = client.StatObject(ctx, at.bucket, at.key, minio.StatObjectOptions{})
		if minio.ToErrorResponse(err).StatusCode == http.StatusBadRequest {
			return cmp.Or(askWhy(ctx, client, at), err)
		}
		return err
	})
	return info, err
}

// askWhy returns the error of a read. That of a HEAD has no body, and so does not tell an expired token from any other bad request.
func askWhy(ctx context.Context, client *minio.Core, at object) error {
	var options minio.GetObjectOptions
	options.Set("Range", "bytes=0-0")
	body, _, _, err := client.GetObject(ctx, at.bucket, at.key, options)
	if err == nil {
		_ = body.Close() // nothing was wanted of it
	}
	return err
}

func (f *FS) stat(ctx context.Context, at object) (protocol.File, error) {
	if err := at.requireFile("read"); err != nil {
		return protocol.File{}, err
	}
	info, err := f.head(ctx, at)
	if err != nil {
		return protocol.File{}, err
	}
	return describe(at, info), nil
}

func (f *FS) remove(ctx context.Context, at object) error {
	if at.key == "" {
		return nil
	}
	err := f.call(ctx, "remove", at, func(client *minio.Core) error {
		return client.RemoveObject(ctx, at.bucket, at.key, minio.RemoveObjectOptions{})
	})
	if hasCode(err, sqlerr.UndefinedFile) {
		return nil
	}
	return err
}

// list yields the objects whose keys start with a prefix; unless deep, only those with no slash after it.
// It holds one page at a time, and after a failure goes on from the last key.
func (f *FS) list(ctx context.Context, prefix object, deep bool) iter.Seq2[storage.Entry, error] {
	return func(yield func(storage.Entry, error) bool) {
		options := minio.ListObjectsOptions{Prefix: prefix.key, Recursive: deep, FetchOwner: new(false)}
		for done := false; !done; {
			err := f.call(ctx, "list", prefix, func(client *minio.Core) error {
				start := options.StartAfter
				for info := range client.ListObjectsIter(ctx, prefix.bucket, options) {
					at := object{bucket: prefix.bucket, key: info.Key}
					switch {
					case info.Err != nil && options.StartAfter == start:
						return info.Err
					case info.Err != nil:
						return nil // having got further, it has its attempts anew
					case at.isFolder() || at.key == start:
						continue
					}
					options.StartAfter = at.key
					if done = !yield(storage.Entry{File: describe(at, info), Modified: info.LastModified}, nil); done {
						return nil
					}
				}
				done = ctx.Err() == nil // a canceled listing ends as a whole one does
				return ctx.Err()
			})
			if err != nil {
				yield(storage.Entry{}, err)
				return
			}
		}
	}
}

func (f *FS) glob(ctx context.Context, at object) ([]protocol.File, error) {
	// As with local paths, a key that exists is taken as it stands. Those who may not list learn of
	// an absent key as of a forbidden one.
	wildcard := strings.IndexAny(at.key, storage.Wildcards)
	if file, err := f.stat(ctx, at); err == nil {
		return []protocol.File{file}, nil
	} else if wildcard < 0 || !hasCode(err, sqlerr.UndefinedFile) && !hasCode(err, sqlerr.Forbidden) {
		return nil, err
	}
	return storage.CollectMatches(at.String(), f.match(ctx, at))
}

func (f *FS) match(ctx context.Context, at object) iter.Seq2[storage.Entry, error] {
	fixed, rest := at.key, ""
	if wildcard := strings.IndexAny(at.key, storage.Wildcards); wildcard >= 0 {
		fixed, rest = at.key[:wildcard], at.key[wildcard:]
	}
	folder := object{bucket: at.bucket, key: fixed[:strings.LastIndex(fixed, "/")+1]}
	if _, err := f.locate(folder.String()); err != nil {
		return failedListing(err)
	}
	deep := strings.Contains(rest, "/") || strings.Contains(rest, "**")
	return storage.MatchListing(at.String(), f.list(ctx, object{bucket: at.bucket, key: fixed}, deep))
}

func failedListing(err error) iter.Seq2[storage.Entry, error] {
	return func(yield func(storage.Entry, error) bool) { yield(storage.Entry{}, err) }
}
