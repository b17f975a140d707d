package writer

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/weirdb/weir/internal/types"
)

func TestTheFooterTellsOfNaNsCutBoundsAndItsWriter(t *testing.T) {
	long, nan, one := types.TextValue(strings.Repeat("m", 2*maxBoundBytes)), types.FloatValue(math.NaN()), types.FloatValue(1)
	s := sample{types: []types.Type{types.Float64, types.Float32, types.Text, types.Bytes}, frameRows: 100, extra: ample}
	for range 50 { // enough for dictionaries
		s.rows = append(s.rows, []types.Value{nan, one, types.TextValue(""), long}, []types.Value{one, one, long, types.TextValue("z")})
	}
	var out bytes.Buffer
	must(t, s.write(t.Context(), &out))
	data := out.Bytes()[:out.Len()-8]
	var footer struct {
		Groups    []rowGroup `thrift:"4"`
		CreatedBy string     `thrift:"6"`
	}
	size := int(binary.LittleEndian.Uint32(out.Bytes()[len(data):]))
	must(t, thrift.Unmarshal(new(thrift.CompactProtocol), data[len(data)-size:], &footer))

	exact, cut, prefix, plainOne := thrift.New(true), thrift.New(false), long.Text[:maxBoundBytes], []byte{0, 0, 0x80, 0x3f}
	for i, want := range []statistics{
		{NaNCount: thrift.New(int64(50))},
		{MinValue: plainOne, MaxValue: plainOne, NaNCount: thrift.New(int64(0))},
		{MinValue: []byte{}, IsMinExact: exact, MaxValue: []byte(prefix[1:] + "n"), IsMaxExact: cut},
		{MinValue: []byte(prefix), IsMinExact: cut, MaxValue: []byte("z"), IsMaxExact: exact},
	} {
		if got := footer.Groups[0].Columns[i].MetaData.Statistics; !reflect.DeepEqual(got, want) {
			t.Errorf("%s has %#v, want %#v", s.types[i], got, want)
		}
	}
	if !regexp.MustCompile(`^weir version [^ (]+$`).MatchString(footer.CreatedBy) {
		t.Errorf("created_by is %q", footer.CreatedBy)
	}
}
