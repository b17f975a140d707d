package s3

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// maxPrologBytes is how far into a listing its root element is looked for.
const maxPrologBytes = 16 << 10

// checkedListings fails a listing that has the status of success and is something else. S3 may send such a reply, as
// may a proxy, and minio-go would take it for an empty last page.
type checkedListings struct{ http.RoundTripper }

func (c checkedListings) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := c.RoundTripper.RoundTrip(request)
	if err != nil || reply.StatusCode != http.StatusOK || !request.URL.Query().Has("list-type") {
		return reply, err
	}
	var start bytes.Buffer
	root, err := rootOf(io.TeeReader(io.LimitReader(reply.Body, maxPrologBytes), &start))
	if root == "Error" {
		reply.StatusCode = http.StatusInternalServerError
	} else if err == nil && !strings.HasPrefix(root, "List") {
		err = fmt.Errorf("the reply is <%s>, not a listing", root)
	}
	if err != nil {
		_ = reply.Body.Close() // nothing more is wanted of it
		return nil, err
	}
	reply.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&start, reply.Body), reply.Body}
	return reply, nil
}

func rootOf(document io.Reader) (string, error) {
	for decoder := xml.NewDecoder(document); ; {
		token, err := decoder.Token()
		if element, found := token.(xml.StartElement); found || err != nil {
			return element.Name.Local, err
		}
	}
}
