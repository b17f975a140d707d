package s3

import (
	"context"
	"crypto/rand"

	"github.com/minio/minio-go/v7"

	"github.com/weirdb/weir/internal/sqlerr"
)

// markName is the metadata by which an upload knows its own object.
const markName = "Weir-Upload"

// An upload is a multipart upload, which begins with its first part. One goroutine at a time uses it.
// Nobody sees the object before complete.
type upload struct {
	fs *FS
	at object
	// sent, if set, is closed when the last part has arrived or failed. Until then that part owns the fields below.
	sent chan struct{}
	stop context.CancelFunc

	id, mark string
	parts    []minio.CompletePart
	err      error
}

// wait returns once no part is on its way.
func (u *upload) wait(ctx context.Context) error {
	if u.sent != nil {
		select {
		case <-u.sent:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return u.err
}

// send takes a part over, and sends it in the background once the one before it has arrived.
func (u *upload) send(ctx context.Context, p *part) error {
	err := u.wait(ctx)
	if err == nil {
		select {
		case u.fs.uploading <- struct{}{}:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		p.close()
		return err
	}
	transfer, stop := context.WithCancel(u.fs.life)
	sent := make(chan struct{})
	u.sent, u.stop = sent, stop
	u.fs.background.Go(func() {
		if u.err = u.begin(transfer); u.err == nil {
			u.err = u.put(transfer, p)
		}
		p.close()
		stop()
		<-u.fs.uploading
		close(sent)
	})
	return nil
}

// begin lets a request finish even when ctx ends, since an upload whose id is not known cannot be aborted.
func (u *upload) begin(ctx context.Context) error {
	if u.id != "" {
		return nil
	}
	u.mark = rand.Text()
	options := minio.PutObjectOptions{UserMetadata: map[string]string{markName: u.mark}}
	return u.fs.call(ctx, "write", u.at, func(client *minio.Core) (err error) {
		u.id, err = client.NewMultipartUpload(u.fs.life, u.at.bucket, u.at.key, options)
		return err
	})
}

func (u *upload) put(ctx context.Context, p *part) error {
	number, options := len(u.parts)+1, minio.PutObjectPartOptions{Md5Base64: p.checksum(), DisableContentSha256: true}
	return u.fs.call(ctx, "write", u.at, func(client *minio.Core) error {
		arrived, err := client.PutObjectPart(ctx, u.at.bucket, u.at.key, u.id, number, p.body(), p.size, options)
		if err == nil {
			u.parts = append(u.parts, minio.CompletePart{PartNumber: number, ETag: arrived.ETag})
		}
		return err
	})
}

// complete publishes the object. Without a part it is empty.
func (u *upload) complete(ctx context.Context) error {
	if err := u.wait(ctx); err != nil {
		return err
	} else if u.id == "" {
		return u.fs.putWhole(ctx, u.at, newPart(u.fs.config.Spool))
	}
	err := u.fs.call(ctx, "write", u.at, func(client *minio.Core) error {
		_, err := client.CompleteMultipartUpload(ctx, u.at.bucket, u.at.key, u.id, u.parts, minio.PutObjectOptions{})
		return err
	})
	if hasCode(err, sqlerr.IO) { // an attempt whose reply was lost may have done it
		if info, _ := u.fs.head(ctx, u.at); info.UserMetadata[markName] == u.mark {
			err = nil
		}
	}
	if err == nil {
		u.id = ""
	}
	return err
}

// interrupt stops the part that is on its way.
func (u *upload) interrupt() {
	if u.stop != nil {
		u.stop()
	}
}

// abort has the server drop the parts of an upload that was not completed.
func (u *upload) abort(ctx context.Context) error {
	if u.interrupt(); u.sent != nil {
		<-u.sent
	}
	if u.id == "" {
		return nil
	}
	defer func() { u.id = "" }()
	return u.fs.call(ctx, "abort the upload of", u.at, func(client *minio.Core) error {
		return client.AbortMultipartUpload(ctx, u.at.bucket, u.at.key, u.id)
	})
}

// putWhole writes an object in one request.
func (f *FS) putWhole(ctx context.Context, at object, p *part) error {
	return f.call(ctx, "write", at, func(client *minio.Core) error {
		_, err := client.PutObject(ctx, at.bucket, at.key, p.body(), p.size, p.checksum(), "", minio.PutObjectOptions{DisableContentSha256: true})
		return err
	})
}
