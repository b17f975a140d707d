package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/server/quota"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

const (
	// bodyCopies is how often a body can be in memory at once as it is read and decoded, and scriptCopies as it is run.
	bodyCopies, scriptCopies = 5, 3
	bytesPerParam            = 200
)

// A request is a script to run.
type request struct {
	script   string
	params   map[string]sql.Param
	settings map[string]string
	session  string
}

type requestJSON struct {
	SQL      string          `json:"sql"`
	Params   json.RawMessage `json:"params"`
	Settings json.RawMessage `json:"settings"`
	Session  string          `json:"session"`
}

// readRequest charges what it returns to held.
func readRequest(r *http.Request, held *quota.Hold) (*request, error) {
	body, err := readBody(r, held)
	if err != nil {
		return nil, err
	}
	req := &request{session: r.URL.Query().Get("session")}
	if !isJSON(r, body) {
		req.script = string(body)
		held.ShrinkTo(scriptCopies * int64(len(body)))
		return req, nil
	}
	var fields requestJSON
	if err := decodeBody(body, &fields); err != nil {
		return nil, err
	}
	req.script, req.session = fields.SQL, cmp.Or(fields.Session, req.session)
	held.ShrinkTo(scriptCopies * int64(len(body)))
	mostParams := min(bytes.Count(fields.Params, []byte(","))+1, maxParams)
	if err := held.Grow(r.Context(), int64(mostParams)*bytesPerParam); err != nil {
		return nil, err
	}
	if req.params, err = decodeParams(fields.Params); err != nil {
		return nil, err
	}
	req.settings, err = decodeSettings(fields.Settings)
	return req, err
}

// readBody charges a body as it arrives, so that announcing one reserves nothing.
func readBody(r *http.Request, held *quota.Hold) ([]byte, error) {
	const firstRead = 512
	tooLarge := refusal(http.StatusRequestEntityTooLarge, sqlerr.LimitExceeded, "a request's body may be %s at most",
		bytesize.Format(maxBodyBytes)).hint("put the data in a file and read that")
	if r.ContentLength > maxBodyBytes {
		return nil, tooLarge
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, badRequest("a request's body cannot be compressed")
	}
	most := maxBodyBytes + 1 // with room to see the end
	if r.ContentLength >= 0 {
		most = int(r.ContentLength) + 1
	}
	defer awaitingBody(r)()
	var body []byte
	for room := 0; ; {
		if len(body) == room {
			more := min(max(room, firstRead), most-room)
			if err := held.Grow(r.Context(), int64(more)*bodyCopies); err != nil {
				return nil, err
			}
			body, room = slices.Grow(body, more), room+more
		}
		n, err := r.Body.Read(body[len(body):room])
		switch body = body[:len(body)+n]; {
		case len(body) > maxBodyBytes:
			return nil, tooLarge
		case errors.Is(err, io.EOF):
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, refusal(http.StatusRequestTimeout, codeBadRequest, "the request's body did not arrive in time")
		case err != nil:
			return nil, badRequest("cannot read the request's body: %v", err)
		}
	}
}

// isJSON also knows JSON that `curl -d` sends as a form, since no statement starts with a brace.
func isJSON(r *http.Request, body []byte) bool {
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return kind == "application/json" || bytes.HasPrefix(bytes.TrimSpace(body), []byte("{"))
}

func decodeBody(body []byte, fields any) error {
	if !utf8.Valid(body) {
		return badRequest("the JSON body is not UTF-8")
	}
	decoder := newDecoder(body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(fields)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return badRequest("%s cannot be a JSON %s", cmp.Or(mismatch.Field, "the body"), mismatch.Value)
	} else if err != nil {
		return badRequest("cannot read the JSON body: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return badRequest("the JSON body goes on after its object")
	}
	return nil
}

func newDecoder(data []byte) *json.Decoder {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder
}

// eachMember visits the members of a valid JSON object, or of an array by their numbers from 1.
// One that is an object or an array comes as its json.RawMessage, so nothing large is built.
func eachMember(field string, raw json.RawMessage, visit func(name string, value json.Token) error) error {
	decoder := newDecoder(raw)
	opening, _ := decoder.Token() // nil if the field is absent or null
	if _, ok := opening.(json.Delim); !ok && opening != nil {
		return badRequest("%s cannot be a single value", field)
	}
	for number := 1; opening != nil && decoder.More(); number++ {
		name := strconv.Itoa(number)
		if opening == json.Delim('{') {
			key, _ := decoder.Token()
			name, _ = key.(string)
		}
		value, err := nextMember(decoder, raw)
		if err != nil {
			return badRequest("cannot read %q of %s: %v", name, field, err)
		}
		if err := visit(name, value); err != nil {
			return err
		}
	}
	return nil
}

func nextMember(decoder *json.Decoder, whole []byte) (json.Token, error) {
	if ahead := bytes.TrimLeft(whole[decoder.InputOffset():], ",: \t\r\n"); ahead[0] != '[' && ahead[0] != '{' {
		return decoder.Token()
	}
	var member json.RawMessage
	err := decoder.Decode(&member)
	return member, err
}

func decodeParams(raw json.RawMessage) (map[string]sql.Param, error) {
	params := map[string]sql.Param{}
	return params, eachMember("params", raw, func(name string, value json.Token) (err error) {
		if len(params) == maxParams {
			return refusal(http.StatusBadRequest, sqlerr.LimitExceeded, "a request may have %d parameters at most", maxParams)
		}
		switch value := value.(type) {
		case string:
			params[name] = sql.Param{Value: types.TextValue(value), Type: types.Unknown}
		case json.RawMessage: // lists, structs and maps are read from JSON, once the statement gives a type
			params[name] = sql.Param{Value: types.TextValue(string(value)), Type: types.Unknown}
		case bool:
			params[name] = sql.Param{Value: types.BoolValue(value), Type: types.Bool}
		case json.Number:
			if params[name], err = numberParam(value); err != nil {
				return refusal(http.StatusBadRequest, sqlerr.OutOfRange, "parameter %q is out of range", name)
			}
		default:
			params[name] = sql.Param{Value: types.Null, Type: types.Unknown}
		}
		return nil
	})
}

// numberParam keeps every digit where a type can.
func numberParam(number json.Number) (sql.Param, error) {
	if n, err := number.Int64(); err == nil {
		return sql.Param{Value: types.IntValue(n), Type: types.Int64}, nil
	}
	if !strings.ContainsAny(number.String(), "eE") {
		if digits, t, err := types.ParseDecimal(number.String()); err == nil {
			return sql.Param{Value: digits, Type: t}, nil
		}
	}
	f, err := number.Float64()
	return sql.Param{Value: types.FloatValue(f), Type: types.Float64}, err
}

func decodeSettings(raw json.RawMessage) (map[string]string, error) {
	if len(raw) > maxSettingsBytes {
		return nil, refusal(http.StatusBadRequest, sqlerr.LimitExceeded, "settings may take %s at most", bytesize.Format(maxSettingsBytes))
	}
	if bytes.HasPrefix(raw, []byte("[")) {
		return nil, badRequest("settings cannot be a JSON array")
	}
	settings := map[string]string{}
	return settings, eachMember("settings", raw, func(name string, value json.Token) error {
		switch value := value.(type) {
		case string:
			settings[name] = value
		case bool:
			settings[name] = strconv.FormatBool(value)
		case json.Number:
			settings[name] = value.String()
		default:
			return badRequest("%q of settings cannot be null, an array or an object", name)
		}
		return nil
	})
}
