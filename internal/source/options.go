package source

import (
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/types"
)

// rowNumberColumn names both the option and the column that it adds.
const rowNumberColumn = "file_row_number"

// options are those of a request that do not depend on the format.
type options struct {
	unionByName, fileRowNumber bool
	// filename names the column of paths, if one is wanted.
	filename string
	// hivePartitioning is nil if the folders are to tell.
	hivePartitioning  *bool
	hiveTypesAutocast bool
	hiveTypes         []types.Column
	// forFormat are all the others.
	forFormat []format.Option
}

func parseOptions(request Request) (o options, err error) {
	o.hiveTypesAutocast = true
	for _, option := range request.Options {
		switch name := option.Name; {
		case name == "union_by_name":
			o.unionByName, err = option.Bool()
		case name == "filename":
			o.filename, err = filenameColumn(option)
		case name == "hive_partitioning":
			o.hivePartitioning = new(false)
			*o.hivePartitioning, err = option.Bool()
		case name == "hive_types":
			o.hiveTypes, err = option.Columns()
		case name == "hive_types_autocast":
			o.hiveTypesAutocast, err = option.Bool()
		case name == rowNumberColumn && request.Format == "parquet":
			o.fileRowNumber, err = option.Bool()
		default:
			o.forFormat = append(o.forFormat, option)
		}
		if err != nil {
			return o, err
		}
	}
	return o, nil
}

func filenameColumn(option format.Option) (string, error) {
	wanted, err := option.Bool()
	name, _ := option.Text()
	switch {
	case option.Type == types.Text && name != "" && name != "true" && name != "false":
		return name, nil
	case err != nil:
		return "", option.Invalid("true, false or the name of a column")
	case wanted:
		return "filename", nil
	}
	return "", nil
}
