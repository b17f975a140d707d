package json

import (
	"strings"

	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

const defaultMaxValueBytes = 128 << 20

type recordsOption uint8

const (
	recordsAuto recordsOption = iota
	recordsAlways
	recordsNever
)

// settings are the options, with those that only inference needs.
type settings struct {
	protocol.JSON
	declared []types.Column
	records  recordsOption
	// sampleRows is 0 to go by size, and negative for all rows. sampleFiles is negative for all files.
	sampleRows                       int64
	sampleFiles, depth, mapThreshold int
}

var errNoRecords = sqlerr.New(sqlerr.BadData, "the sample has no objects whose keys could be columns").
	WithHint("leave out records => true, or pass columns => '...'")

var optionNames = []string{
	"auto_detect", "columns", "compression", "dateformat", "format", "ignore_errors", "ignore_unknown_keys", "map_inference_threshold",
	"maximum_depth", "maximum_object_size", "maximum_sample_files", "records", "sample_size", "timestampformat",
}

var layouts = map[string]protocol.JSONLayout{
	"auto": protocol.JSONAuto, "newline_delimited": protocol.JSONLines, "nd": protocol.JSONLines,
	"array": protocol.JSONArray, "unstructured": protocol.JSONSequence,
}

func parseOptions(options []format.Option) (*settings, error) {
	s := &settings{depth: types.MaxDepth, mapThreshold: defaultMapThreshold}
	s.MaxValueBytes = defaultMaxValueBytes
	given := map[string]format.Option{}
	for _, option := range options {
		if err := s.set(option); err != nil {
			return nil, sqlerr.From(err, sqlerr.BadParameter).At(option.Position)
		}
		given[option.Name] = option
	}
	if _, ok := given["ignore_unknown_keys"]; !ok {
		s.IgnoreUnknownKeys = s.Declared
	}
	if s.sampleFiles == 0 && s.sampleRows >= 0 {
		s.sampleFiles = defaultSampleFiles
	}
	if s.Declared {
		s.sampleFiles, s.depth = 1, 1
	}
	if detect, err := given["auto_detect"].Bool(); err == nil && !detect && !s.Declared {
		return nil, given["auto_detect"].Invalid("false only together with columns")
	}
	if s.records == recordsNever && len(s.declared) > 1 {
		return nil, given["columns"].Invalid("one column if records is false")
	}
	return s, nil
}

func (s *settings) set(o format.Option) (err error) {
	switch o.Name {
	case "format":
		name, err := o.Text()
		var known bool
		if s.Layout, known = layouts[strings.ToLower(name)]; err != nil || !known {
			return o.Invalid("'auto', 'newline_delimited', 'array' or 'unstructured'")
		}
	case "records":
		return s.setRecords(o)
	case "columns":
		s.Declared = true
		s.declared, err = o.Columns()
	case "compression":
		if s.Compression, err = o.Text(); err == nil {
			s.Compression, err = format.ParseCompression(s.Compression)
		}
	case "dateformat", "date_format":
		s.DateFormat, err = parseMomentFormat(o)
	case "timestampformat", "timestamp_format":
		s.TimestampFormat, err = parseMomentFormat(o)
	case "ignore_errors":
		s.IgnoreErrors, err = o.Bool()
	case "ignore_unknown_keys":
		s.IgnoreUnknownKeys, err = o.Bool()
	case "auto_detect":
		_, err = o.Bool()
	case "sample_size", "maximum_sample_files", "maximum_depth", "map_inference_threshold", "maximum_object_size":
		return s.setBound(o)
	default:
		return o.Unknown("read_json", optionNames...)
	}
	return err
}

func (s *settings) setRecords(o format.Option) error {
	switch records, err := o.Bool(); {
	case err == nil && records:
		s.records = recordsAlways
	case err == nil:
		s.records = recordsNever
	default:
		if text, _ := o.Text(); !strings.EqualFold(text, "auto") {
			return o.Invalid("true, false or 'auto'")
		}
	}
	return nil
}

func (s *settings) setBound(o format.Option) error {
	n, err := o.Int()
	if err != nil || n < -1 || n == 0 && o.Name != "maximum_depth" && o.Name != "map_inference_threshold" {
		return o.Invalid("a positive integer, or -1 for no bound")
	}
	small := int(min(n, maxTokenSize))
	switch o.Name {
	case "sample_size":
		s.sampleRows = n
	case "maximum_sample_files":
		s.sampleFiles = small
	case "map_inference_threshold":
		s.mapThreshold = small
	case "maximum_depth":
		s.depth = int(min(uint(small), types.MaxDepth))
	default:
		s.MaxValueBytes = int64(min(uint(small), maxTokenSize))
	}
	return nil
}
