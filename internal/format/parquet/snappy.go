package parquet

import "github.com/klauspost/compress/s2"

func unsnappy(dst, src []byte) error {
	if n, err := s2.DecodedLen(src); err != nil || n != len(dst) {
		return errWrongSize
	}
	_, err := s2.Decode(dst, src)
	return err
}
